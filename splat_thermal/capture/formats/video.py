"""Video of 8 to 16 bits, in any container and codec that FFmpeg reads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from splat_thermal.capture.formats.source import Source, check_size, grey
from splat_thermal.capture.formats.spool import spooled
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import digest, fingerprint

# Of cameras' own notes in a stream, and of a stream that was joined before a key frame.
HARMLESS = "SEI|APP field|overread|non-existing PPS|PPS id|decode_slice_header|no frame!"


def open_video(path: Path, thermal: bool) -> Source:
    with reading(path, "the frames"), path.open("rb") as file:
        try:
            with av.open(file, "r") as container:
                stream = container.streams.video[0]
                expected, size = stream.frames, (stream.codec_context.width, stream.codec_context.height)
        except (av.FFmpegError, IndexError, AttributeError) as error:
            raise InputError(
                f"Cannot read the frames from {path}: it is damaged or cut short, or it is no video, image, list of "
                "images, bag, HDF5 or NumPy file."
            ) from error
    check_size(*size, path, thermal)
    with _complaints() as complaints:
        images = _decoded(path, thermal, complaints)
        return Source(spooled(images, expected, path, digest(fingerprint(path)), thermal))


@contextmanager
def _complaints() -> Iterator[list[tuple[int, str, str]]]:
    """FFmpeg passes over damage and stops early, and says so only in its log."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture(local=False) as complaints:
            yield complaints
    finally:
        av.logging.set_level(level)


def _decoded(path: Path, thermal: bool, complaints: list[tuple[int, str, str]]) -> Iterator[np.ndarray]:
    def sound() -> bool:
        harmless = all(re.search(HARMLESS, words) for _, _, words in complaints)
        complaints.clear()
        return harmless

    with reading(path, "the frames"), path.open("rb") as file, av.open(file, "r") as container:
        stream, packets, count = container.streams.video[0], 0, 0
        for packet in container.demux(stream):
            if packet.size:  # An AVI file counts the frames that were dropped, too.
                packets = (packet.dts or 0 if container.format.name == "avi" else packets) + 1
            for frame in packet.decode():
                if frame.is_corrupt or not sound():
                    raise InputError(f"{path} is damaged or cut short, near frame {count + 1}.")
                yield _image(frame, path, thermal)
                count += 1
        if not count or packets < stream.frames or not sound():
            raise InputError(f"{path} is damaged or cut short: {count} frames can be decoded.")


def _image(frame: av.VideoFrame, path: Path, thermal: bool) -> np.ndarray:
    bits = frame.format.components[0].bits
    if bits <= 8:  # Through RGB, 8-bit video gets the very levels that OpenCV gives, and a palette shows.
        return frame.to_ndarray(format="rgb24")
    if len(frame.format.components) > 1:
        grey(frame.to_ndarray(format="rgb24"), path, thermal)
    # FFmpeg stretches fewer bits to sixteen.
    return frame.to_ndarray(format="gray16le").astype(np.uint16) >> max(16 - bits, 0)
