"""Frames read on demand, at their full bit depth, from HDF5, a folder of images or a video."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import av
import cv2
import h5py
import numpy as np
from natsort import natsorted
from PIL import Image
from tqdm import tqdm

from splat_thermal.errors import InputError, reading
from splat_thermal.storage import cached, digest, fingerprint

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".jpg", ".jpeg", ".bmp")
LARGEST_SIDE = 2048


@dataclass(frozen=True)
class Frames:
    read: Callable[[int], np.ndarray]  # The source's own numbering, and its own size.
    indices: np.ndarray
    size: tuple[int, int]  # Width and height, as they are given out.
    source: str  # Changes when the files do.
    names: tuple[str, ...] = ()  # For each frame of the source, if it has names.
    files: tuple[Path, ...] = ()  # Likewise.

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> np.ndarray:
        frame = self.read(int(self.indices[index]))
        return frame if frame.shape[::-1] == self.size else cv2.resize(frame, self.size, interpolation=cv2.INTER_AREA)

    @property
    def identity(self) -> str:
        return digest(self.source, self.indices.tobytes(), self.size)

    def only(self, keep: np.ndarray) -> "Frames":
        return replace(self, indices=self.indices[keep])

    def thinned(self, most: int) -> "Frames":
        return self.only(np.unique(np.linspace(0, len(self) - 1, most).astype(int)))

    def sample(self, most: int) -> np.ndarray:
        """`[most or fewer, H, W]`, spread evenly."""
        frames = self.thinned(most)
        return np.array([frames[index] for index in range(len(frames))])

    def mapped(self, change: Callable[[np.ndarray], np.ndarray], name: str) -> "Frames":
        """With `change` made to each frame as it is read. `name` must tell that change from any other."""
        return replace(self, read=lambda index: change(self.read(index)), source=digest(self.source, name))


def open_frames(path: Path) -> Frames:
    """A folder of images, or a video."""
    with reading(path, "the frames"):
        return _folder(path) if path.is_dir() else _video(path)


def open_h5(path: Path, group: str = "image_raw") -> tuple[Frames, np.ndarray]:
    """The frames of one of the dataset's files, and their timestamps in nanoseconds."""
    with reading(path, "the frames"):
        file = h5py.File(path, locking=False)
        images, stamps_ns = file[f"{group}/images"], file[f"{group}/timestamps"][:].astype(np.int64)

    def read(index: int) -> np.ndarray:
        with reading(path, f"frame {index}"):
            return _grey(images[index], path)

    return _checked(read, len(images), path, digest(fingerprint(path), group)), stamps_ns


def _checked(read: Callable[[int], np.ndarray], count: int, path: Path, source: str) -> Frames:
    if not count:
        raise InputError(f"{path} holds no frames.")
    height, width = read(0).shape
    _check_size(width, height, path)
    return Frames(read, np.arange(count), (width, height), source)


def _check_size(width: int, height: int, path: Path) -> None:
    if not 16 <= min(width, height) <= max(width, height) <= LARGEST_SIDE:
        raise InputError(f"{path} has frames of {width}x{height}. Each side must be from 16 to {LARGEST_SIDE} pixels.")


def _grey(image: np.ndarray, path: Path) -> np.ndarray:
    if image.ndim == 3:
        colours = image[..., :3] if image.shape[2] > 2 else image[..., :1]
        if np.ptp(colours[::8, ::8], axis=-1).mean() > 4:  # Compression tints grey by a level or two.
            raise InputError(
                f"{path} is in colour. A palette is not linear in the camera's counts: supply raw or grey frames."
            )
        image = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY) if colours.shape[2] == 3 else colours[..., 0]
    if image.dtype.kind not in "ui" or image.min() < 0 or image.max() > 65535:
        raise InputError(f"{path} holds {image.dtype} values. Frames must be 8-bit or 16-bit unsigned counts.")
    return image.astype(np.uint8 if image.itemsize == 1 else np.uint16, copy=False)


def _folder(folder: Path) -> Frames:
    files = [file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "."]
    if all(re.fullmatch(r"\d+\.\d+", file.stem) for file in files):  # Times in seconds: 1.25 comes before 1.5.
        files.sort(key=lambda file: (Decimal(file.stem), file.name))
    else:
        files = natsorted(sorted(files), key=lambda file: file.name.lower())
    kinds: dict[str, Path] = {}
    for file in files:
        with reading(file, "a frame"), Image.open(file) as image:
            kinds.setdefault(f"{image.width}x{image.height} {16 if image.mode[0] == 'I' else 8}-bit", file)
            if image.mode[0] != "I" and re.search(r";16[BLN]", str(image.tile)):  # Pillow would keep only 8 bits.
                raise InputError(f"{file} has several 16-bit channels. Save the frames with one channel.")
            # Only a PNG has checksums that show it to be whole without decoding it.
            check = image.verify if image.format == "PNG" else image.load
            check()
    if len(kinds) > 1:
        found = ", ".join(f"{file.name} is {kind}" for kind, file in kinds.items())
        raise InputError(f"The frames in {folder} differ: {found}.")

    def read(index: int) -> np.ndarray:
        with reading(files[index], "a frame"), Image.open(files[index]) as image:
            return _grey(np.asarray(image.convert("RGB") if image.mode == "P" else image), files[index])

    frames = _checked(read, len(files), folder, digest(*map(fingerprint, files)))
    return replace(frames, names=tuple(file.stem for file in files), files=tuple(files))


def _video(path: Path) -> Frames:
    source = digest(fingerprint(path))
    folder = cached("video", source, lambda target: _decode(path, target))
    count, height, width, dtype = json.loads((folder / "layout.json").read_text())

    def read(index: int) -> np.ndarray:
        offset = index * height * width * np.dtype(dtype).itemsize
        return np.fromfile(folder / "frames.raw", dtype, height * width, offset=offset).reshape(height, width)

    return _checked(read, count, path, source)


def _decode(path: Path, target: Path) -> None:
    """Decode once, so that any frame can then be read without seeking in the video."""
    count = 0
    with path.open("rb") as file, av.open(file, "r") as container, (target / "frames.raw").open("wb") as raw:
        if not container.streams.video:
            raise InputError(f"{path} is neither a video nor a folder of images.")
        stream = container.streams.video[0]
        packets, width, height = 0, stream.codec_context.width, stream.codec_context.height
        _check_size(width, height, path)
        for packet in tqdm(container.demux(stream), "Decoding", stream.frames or None, leave=False, disable=None):
            packets += packet.size > 0
            for frame in packet.decode():
                bits = frame.format.components[0].bits
                if bits <= 8 or len(frame.format.components) > 1:
                    # Through RGB, 8-bit video gets the very levels that OpenCV gives, and a palette shows.
                    image = _grey(frame.to_ndarray(format="rgb24", width=width, height=height), path)
                if bits > 8:  # FFmpeg stretches fewer bits to sixteen.
                    image = frame.to_ndarray(format="gray16le", width=width, height=height).astype(np.uint16)
                    image >>= max(16 - bits, 0)
                raw.write(image.tobytes())
                count += 1
        if not count or packets < stream.frames:
            raise InputError(f"{path} is cut short: it lists {stream.frames} frames, and {count} can be decoded.")
    (target / "layout.json").write_text(json.dumps([count, *image.shape, image.dtype.name]))
