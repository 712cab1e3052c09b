"""Files of every format, cut short or with bytes changed: each gives a message, or the frames that were saved."""

import shutil

import cv2
import h5py
import numpy as np
import pytest
import tifffile

from splat_thermal.capture.sources import Place, open_source
from splat_thermal.errors import InputError
from tests.capture.writers import write_flir, write_video, writing_bag

STACK = np.random.default_rng(0).integers(17_000, 17_400, (4, 16, 24), np.uint16)
STAMPS = 10**18 + np.arange(4) * 10**8


def _folder(suffix, write=cv2.imwrite):
    def save(folder):
        for index, frame in enumerate(STACK):
            write(folder / f"{index}.{suffix}", frame)
        return folder, folder / f"2.{suffix}"

    return save


def _file(name, write):
    def save(folder):
        write(folder / name)
        return folder / name, folder / name

    return save


def _hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("image_raw/images", data=STACK, chunks=(1, 16, 24), compression="gzip")
        file["image_raw/timestamps"] = STAMPS


def _bag(name, inner, compression=None, encoding=None):
    def save(folder):
        with writing_bag(folder / name, compression) as bag:
            bag.images("/ir", STAMPS, STACK, encoding=encoding)
        return folder / name, folder / name / inner

    return save


# Those whose pixels have a checksum. Nothing can tell a changed pixel in the others.
CHECKED = {
    "png": _folder("png"),
    "deflate_tiff": _file("a.tif", lambda path: tifffile.imwrite(path, STACK, compression="zlib", photometric=1)),
    "npz": _file("a.npz", lambda path: np.savez_compressed(path, frames=STACK)),
    "hdf5": _file("a.h5", _hdf5),
    "bz2_bag": _bag("a.bag", "", "BZ2"),
    "png_mcap": _bag("a", "a.mcap", encoding="png"),
}
FORMATS = CHECKED | {
    "tiff": _folder("tiff", tifffile.imwrite),
    "pgm": _folder("pgm"),
    "jpeg": _folder("jpg", lambda path, frame: cv2.imwrite(path, frame.astype(np.uint8))),
    "flir": _folder("jpg", write_flir),
    "npy": _file("a.npy", lambda path: np.save(path, STACK)),
    "mkv": _file("a.mkv", lambda path: write_video(path, STACK, "ffv1", "gray16le")),
    "mp4": _file("a.mp4", lambda path: write_video(path, STACK.astype(np.uint8), "mpeg4", "yuv420p")),
    "bag": _bag("a.bag", ""),
    "mcap": _bag("a", "a.mcap", "STORAGE"),
    "db3": _bag("a_db3", "a_db3.db3"),
}


def outcome(path):
    try:
        return open_source(Place(path)).frames.sample(100)
    except InputError as error:
        return str(error)


def damaged(whole, rng, cut):
    if cut:
        return whole[: rng.integers(len(whole))]
    data = np.frombuffer(whole, np.uint8).copy()
    data[rng.choice(np.flatnonzero(data), 2)] = rng.integers(0, 256, 2)  # Not in the padding.
    return data.tobytes()


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_gives_a_message_or_the_right_frames(tmp_path, name):
    (tmp_path / "whole").mkdir()
    path, victim = FORMATS[name](tmp_path / "whole")
    clean, whole, rng, refused = outcome(path), victim.read_bytes(), np.random.default_rng(0), 0
    assert len(clean) == 4
    for trial in range(14):
        copy = shutil.copytree(tmp_path / "whole", tmp_path / str(trial))
        (copy / victim.relative_to(tmp_path / "whole")).write_bytes(damaged(whole, rng, cut := trial % 2))
        found = outcome(copy / path.relative_to(tmp_path / "whole"))
        if isinstance(found, str):
            refused += 1
            assert str(copy) in found
        elif cut or name in CHECKED:
            np.testing.assert_array_equal(found, clean)
    assert refused >= 3
