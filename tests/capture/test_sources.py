"""Stacks, lists and limits, and formats that must be converted first."""

import os
import resource
import shutil
import struct
import tracemalloc
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base

from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.masks import read_mask
from splat_thermal.capture.sources import Place, open_frames, timed_source
from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings
from tests.capture.writers import with_segment, write_video

STACK = np.random.default_rng(0).integers(7000, 7256, (8, 16, 24), np.uint16)
STAMPS = 1_403_636_579_763_555_584 + np.arange(8) * 50_000_001


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, timestamps=None, fps=None):
    return timed_source(Place.of(text), timestamps, fps, True, "data.frames")


def save_folder(folder, names):
    Path(folder).mkdir(parents=True)
    for name, frame in zip(names, STACK, strict=True):
        Image.fromarray(frame).save(Path(folder, name))


@pytest.mark.parametrize("dtype", ["u2", "f4", "i2"])
@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"compression": "lzw", "predictor": True, "byteorder": ">"},
        {"compression": "zstd", "bigtiff": True, "tile": (16, 16)},
        {"imagej": True, "truncate": True, "byteorder": ">"},
    ],
    ids=str,
)
def test_a_tiff_of_many_pages_is_exact(dtype, options):
    tifffile.imwrite("stack.tif", STACK.astype(dtype), **options)
    np.testing.assert_array_equal(open_frames(Path("stack.tif")).sample(8), STACK.astype(dtype), strict=True)


def test_stacks_in_a_folder_follow_each_other_without_their_thumbnails():
    for name, part in {"part9.tif": STACK[:5], "part10.tif": STACK[5:]}.items():
        with tifffile.TiffWriter(name) as file:
            for frame in part:
                file.write(frame)
                file.write(frame[::4, ::4], subfiletype=1)
    np.testing.assert_array_equal(open_frames(Path()).sample(8), STACK)


def test_a_pgm_of_fourteen_bits_keeps_its_counts_and_a_png_of_three_deep_channels_is_refused():
    Path("a.pgm").write_bytes(b"P5 24 16 16383\n" + STACK[0].astype(">u2").tobytes())
    np.testing.assert_array_equal(open_frames(Path("a.pgm"))[0], STACK[0], strict=True)
    cv2.imwrite("a.png", np.dstack([STACK[0]] * 3))
    with pytest.raises(InputError, match="several 16-bit channels"):
        open_frames(Path("a.png"))


def test_numpy_arrays_are_read_in_any_layout():
    np.save("columns.npy", np.asfortranarray(STACK.astype(">u2")))
    np.save("channel.npy", STACK[..., None])
    np.savez_compressed("both.npz", ir=STACK, depth=STACK * 0, timestamps=np.arange(8) / 30)
    Path("each").mkdir()
    for index, frame in enumerate(STACK):
        np.save(f"each/{index + 7}.npy", frame)
    for text in ("columns.npy", "channel.npy", "both.npz", "both.npz:ir", "each"):
        np.testing.assert_array_equal(read(text).frames.sample(8), STACK, strict=True)
    assert read("both.npz").stamps_ns.tolist() == [round(index * 1e9 / 30) for index in range(8)]


def test_an_array_that_would_run_code_is_refused():
    np.save("a.npy", STACK.astype(object))
    np.savez("a.npz", a=STACK.astype(object))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match=name):
            read(name)


def test_an_hdf5_file_gives_its_times_and_lists_its_stacks_if_it_has_several():
    with h5py.File("a.h5", "w") as file:
        file["left/images"], file["right/images"], file["right/timestamps"] = STACK * 0, STACK, STAMPS
    with pytest.raises(InputError, match=r"a.h5:NAME.*left/images \(8, 16, 24\), right/images"):
        read("a.h5")
    source = read("a.h5:right")
    np.testing.assert_array_equal(source.frames.sample(8), STACK)
    np.testing.assert_array_equal(source.stamps_ns, STAMPS)


@pytest.mark.parametrize(
    ("row", "frames", "timestamps"),
    [
        ("{seconds} cam0/data/{name}", "list.txt", None),
        ("{ns},{name}", "cam0/data.csv", None),
        ("{ns},{name}", "cam0", None),
        ('"D:\\Flight 2\\{name}";{ns}', "cam0/data", "list.txt"),
        ("cam0\\data\\{name}", "list.txt", "times.txt"),
    ],
)
def test_a_list_that_names_missing_files_gives_the_rest_at_their_own_times(row, frames, timestamps):
    names = [f"shot {letter}.png" for letter in "hgfedcba"]
    save_folder("cam0/data", names)
    for index in (0, 3, 7):
        Path("cam0/data", names[index]).unlink()
    rows = [
        row.format(ns=ns, seconds=f"{ns // 10**9}.{ns % 10**9:09}", name=name)
        for ns, name in zip(STAMPS, names, strict=True)
    ]
    for file in ("list.txt", "cam0/data.csv"):
        Path(file).write_text("\n".join(["# the frames", *rows, ""]), encoding="utf-8-sig", newline="\r\n")
    np.savetxt("times.txt", STAMPS, "%d")
    source, kept = read(frames, timestamps), [1, 2, 4, 5, 6]
    np.testing.assert_array_equal(source.frames.sample(8), STACK[kept])
    np.testing.assert_array_equal(source.stamps_ns, STAMPS[kept])
    assert source.notes[0].startswith("3 of the 8 files")


@pytest.mark.parametrize("gone", [[6, 7], [2, 5], [0, 1]])
@pytest.mark.parametrize("stems", [[f"frame{number}" for number in range(1, 9)], STAMPS])
def test_timestamps_that_outnumber_the_files_go_by_the_files_names(stems, gone):
    save_folder("frames", [f"{stem}.png" for stem in stems])
    for index in gone:
        Path(f"frames/{stems[index]}.png").unlink()
    np.savetxt("times.txt", STAMPS, "%d")
    source = read("frames", "times.txt")
    np.testing.assert_array_equal(source.frames.sample(8), np.delete(STACK, gone, 0))
    np.testing.assert_array_equal(source.stamps_ns, np.delete(STAMPS, gone))
    assert source.notes[0].startswith("2 of the 8 frames")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.0\n2.0\n", "names no image files"),
        ("a.png\nb.png\n", "None of the 2"),
        (",a.png\n1.0,b.png\n2.0,c.png\n", "Line 1"),
        ("1.0 a.png\n2.0 b.png\n", "None of"),
    ],
)
def test_a_list_that_leads_to_no_file_is_refused(text, message):
    Path("list.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read("list.txt")


def test_names_that_are_times_are_used_and_counters_are_not():
    save_folder("timed", [f"{stamp}.png" for stamp in STAMPS])
    save_folder("counted", [f"{index:010}.png" for index in range(8)])
    np.testing.assert_array_equal(read("timed").stamps_ns, STAMPS)
    assert read("counted").stamps_ns is None


def test_closed_formats_are_recognised_with_the_way_to_convert_them():
    tags = Image.Exif()
    tags[Base.Make] = "DJI"
    with_segment(Path("DJI_0001_T.JPG"), 0xFFE3, bytes(100), tags)
    with pytest.raises(InputError, match=r"DJI_0001_T.JPG is a DJI R-JPEG.*dji_irp.*data.unit=celsius"):
        read(".")
    Path("flight").mkdir()
    Path("flight/1.SEQ").write_bytes(b"FFF\0")
    for text in ("flight", "flight/1.SEQ"):
        with pytest.raises(InputError, match=r"FLIR sequence.*TIFF"):
            read(text)


def test_what_lies_beyond_a_limit_is_refused_before_it_is_read():
    with h5py.File("huge.h5", "w") as file:
        for name, shape in {"many": (10**9, 16, 16), "wide": (3, 10**6, 10**6)}.items():
            file.create_dataset(name, shape, "u2", chunks=(1, 16, 16))
    Image.new("L", (16, 16)).save("huge.bmp")
    with Path("huge.bmp").open("r+b") as file:
        file.seek(18)
        file.write(struct.pack("<2i", 9000, 9000))
    os.truncate(shutil.copy("huge.bmp", "long.bmp"), 10**9)
    for text, message in {
        "huge.h5:many": "over 500,000 frames",
        "huge.h5:wide": "1000000x1000000.*16 to 2048",
        "huge.bmp": "9000x9000",
        "long.bmp": "1,000 MB.*500 MB",
    }.items():
        with pytest.raises(InputError, match=message):
            read(text)


@pytest.mark.parametrize("name", ["a.npz", "a.mkv"])
def test_a_file_that_is_replaced_under_its_old_date_is_read_anew(name):
    for stack in (STACK, STACK[::-1]):
        np.savez(name, stack) if name == "a.npz" else write_video(Path(name), stack, "ffv1", "gray16le")
        os.utime(name, (1e9, 1e9))
        np.testing.assert_array_equal(open_frames(Path(name)).sample(8), stack)


def test_five_thousand_frames_need_few_open_files_and_little_memory():
    rng = np.random.default_rng(0)
    for index in range(7):
        Image.fromarray(rng.integers(7000, 7256, (96, 128), np.uint16)).save(f"{index}.pgm")
    for index in range(7, 5000):
        os.link(f"{index % 7}.pgm", f"{index}.pgm")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 32, limits[1]))
    tracemalloc.start()
    try:
        assert len(open_capture(DataSettings(frames=".", fps=60)).thermal) == 5000
        assert tracemalloc.get_traced_memory()[1] < 5000 * 96 * 128 * 2 / 8
    finally:
        tracemalloc.stop()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_picture_that_strayed_among_the_frames_is_none_of_them():
    save_folder("frames", [f"{stamp}.png" for stamp in STAMPS])
    Image.fromarray(STACK[0]).save("frames/mask.png")
    Path("frames/0.png").mkdir()
    np.testing.assert_array_equal((source := read("frames")).stamps_ns, STAMPS)
    assert "mask.png" in source.notes[0]


@pytest.mark.parametrize("name", ["{}.png", "ir_{}_raw.png"])
def test_times_in_names_may_lack_their_last_zeros(name):
    save_folder("frames", [name.format(1_700_000_000 + index / 8) for index in range(8)])
    np.testing.assert_array_equal((source := read("frames")).frames.sample(8), STACK)
    assert (np.diff(source.stamps_ns) == 125_000_000).all()


@pytest.mark.parametrize(
    ("numbers", "slots"), [([3, 4, 5, 8, 9, 10, 11, 12], [0, 1, 2, 5, 6, 7, 8, 9]), (range(0, 40, 5), range(8))]
)
def test_at_a_steady_rate_a_skipped_number_is_a_missing_frame(numbers, slots):
    save_folder("frames", [f"cam2_{number}.png" for number in numbers])
    np.testing.assert_array_equal((source := read("frames", fps=10)).frames.sample(8), STACK)
    assert source.stamps_ns.tolist() == [slot * 10**8 for slot in slots]


@pytest.mark.parametrize("other", ["right{}.png", "left{}.tif", "left{} - Copy.png"])
def test_two_series_in_a_folder_are_not_one_video(other):
    save_folder("frames", [name.format(index) for index in range(4) for name in ("left{}.png", other)])
    with pytest.raises(InputError, match="not one series"):
        read("frames", fps=10)


def test_an_arrays_whole_times_are_never_taken_for_a_million_frames_a_second():
    for unit in (10**3, 10**6):
        np.savez("a.npz", ir=STACK, timestamps=STAMPS // unit)
        np.testing.assert_array_equal(read("a.npz").stamps_ns, STAMPS // unit * unit)
    np.savez("a.npz", ir=STACK, timestamps=np.arange(8) * 33)
    with pytest.raises(InputError, match="33 ns apart"):
        open_capture(DataSettings(frames="a.npz"))
    np.savez("a.npz", ir=STACK, timestamps=np.zeros(8))
    assert read("a.npz", fps=10).stamps_ns[1] == 10**8


def test_false_colour_in_floats_is_refused():
    np.save("a.npy", [cv2.applyColorMap(frame.astype("u1"), cv2.COLORMAP_JET) / 255 for frame in STACK])
    with pytest.raises(InputError, match="in colour"):
        read("a.npy")


def test_an_avi_file_with_dropped_frames_is_whole():
    write_video(Path("a.avi"), STACK, "ffv1", "gray16le", slots=[0, 1, 2, 5, 6, 7, 8, 9])
    np.testing.assert_array_equal(read("a.avi").frames.sample(8), STACK)


def test_a_frame_that_was_painted_on_is_no_mask():
    Image.fromarray(STACK[0].astype("u1")).save("mask.png")
    with pytest.raises(InputError, match="is grey"):
        read_mask(Path("mask.png"), (24, 16))
