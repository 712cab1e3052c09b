"""A topic's images, raw or compressed, at their headers' times."""

import bz2
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import cv2
import numpy as np

from splat_thermal.capture.formats.images import decode
from splat_thermal.capture.formats.source import Source, check_count, check_size, checked, grey
from splat_thermal.capture.formats.spool import spooled
from splat_thermal.capture.ros.bag import IMAGES, Bag, Table, plain
from splat_thermal.errors import InputError
from splat_thermal.storage import digest

RUN = 256  # Frames that are read in order without a new search of the bag's index.
OVERTAKEN = 3  # Frames. A time that lies further back is a jump of the clock.
DEPTH_HEADER = 12  # Bytes before the PNG of the compressedDepth transport, which serves any 16-bit image.
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
_YUV = {"yuv422": cv2.COLOR_YUV2RGB_UYVY, "uyvy": cv2.COLOR_YUV2RGB_UYVY}
_YUV |= {"yuv422_yuy2": cv2.COLOR_YUV2RGB_YUY2, "yuyv": cv2.COLOR_YUV2RGB_YUY2}


def _is_depth(topic: str) -> bool:
    return bool(re.search("depth(?!ai)", plain(topic).lower())) and "thermal" not in topic.lower()


def thermal_topic(bag: Bag, hint: str = "") -> str:
    """The one that matches `hint`, or is alone in being no depth image, or alone in having over 8 bits. Else none."""
    topics = [topic for topic in bag.topics(IMAGES) if not (_is_depth(topic) or plain(topic).endswith("/depth"))]

    def deep(topic: str) -> bool:
        with suppress(InputError):
            return grey(_pixels(bag.first(topic), topic, True), topic, True).itemsize > 1
        return False

    if len(found := bag.matching(hint, IMAGES) if hint else topics) > 1:
        raw = [topic.strip("/") for topic in found]  # A raw topic stands for its compressed copies.
        found = [
            topic for topic, name in zip(found, raw, strict=True) if name == plain(topic) or plain(topic) not in raw
        ]
    if len(found) > 1:
        found = list(filter(deep, found))
    return found[0] if len(found) == 1 else ""


def open_topic(bag: Bag, wanted: str, thermal: bool, setting: str, timed: bool) -> Source:
    topic = bag.choose(wanted or (thermal_topic(bag) if thermal else ""), IMAGES, "images", setting)
    where, count, identity = f"{bag.path}:{topic}", bag.count(topic), digest(bag.identity, topic)
    if _is_depth(topic):
        raise InputError(f"{where} holds depth images, by its name, and no frames of a camera.")
    check_count(count, where)
    grey(_pixels(bag.first(topic), where, thermal), where, thermal)  # Before the whole bag is read.
    (table,) = bag.tables(topic).values()
    count = len(table.stamps_ns)
    if _seeks_slowly(bag) or (np.diff(table.logged_ns) < 0).any():
        images = (_pixels(message, where, thermal) for _, _, message in bag.messages(topic))
        frames = spooled(images, count, where, identity, thermal)
    else:
        message = _cursor(bag, topic, table.logged_ns)
        frames = checked(lambda index: _pixels(message(index), where, thermal), count, where, identity, thermal)
    source = Source(frames, topic=topic)
    return _timed(source, table) if timed else source


def _timed(source: Source, table: Table) -> Source:
    """Without the odd frame that has no time, repeats one, or was overtaken. Worse times stay, and are refused."""
    stamps_ns, topic = table.stamps_ns, source.topic
    if not stamps_ns.any():
        note = f"The headers on {topic} have no times. Those of recording are used, which come later and jitter."
        return replace(source, stamps_ns=table.logged_ns, notes=(note,))
    behind, steps = np.maximum.accumulate(np.append(-1, stamps_ns[:-1])) - stamps_ns, np.diff(np.unique(stamps_ns))
    stale = ~table.stamped | ((behind >= 0) & (behind <= OVERTAKEN * (np.median(steps) if len(steps) else 0)))
    source = replace(source, stamps_ns=stamps_ns)
    if not 0 < stale.mean() <= 0.5:
        return source
    note = f"{stale.sum()} frames on {topic} have no time that is later than the one before, and are left out."
    return replace(source, frames=source.frames.only(~stale), missing=int(stale.sum()), notes=(note,))


def _seeks_slowly(bag: Bag) -> bool:
    """Whether it is compressed with bzip2, or is an MCAP file without an index of its chunks."""
    if bag.ros1:
        return any(chunk.decompressor is bz2.decompress for part in bag.parts for chunk in part.chunks.values())
    storages = [part.storage for part in bag.parts]
    return any(getattr(file, "chunks", None) == [] for one in storages for file in getattr(one, "storages", [one]))


def _cursor(bag: Bag, topic: str, logged_ns: np.ndarray) -> Callable[[int], Any]:
    """Finds a message by the time at which it was recorded, so that no copy of the frames is needed."""
    run: Iterator[tuple[str, int, Any]] = iter(())
    following = last = -1

    def message(index: int) -> Any:
        nonlocal run, following, last
        with bag.lock:
            if not index == following <= last:
                last = min(index + (RUN if index == following else 0), len(logged_ns) - 1)
                run = bag.messages(topic, start=int(logged_ns[index]), stop=int(logged_ns[last]) + 1)
                run = islice(run, index - int(np.searchsorted(logged_ns, logged_ns[index])), None)
            following = -1
            _, logged, found = next(run, (topic, None, None))
            if logged != logged_ns[index]:
                raise InputError(f"{bag.path} is damaged: its index does not lead to frame {index + 1} of {topic}.")
            following = index + 1
        return found

    return message


def _pixels(message: Any, where: str, thermal: bool) -> np.ndarray:
    try:
        if hasattr(message, "format"):
            counts = re.match("(16UC1|mono16); compressedDepth", message.format)
            return decode(message.data[DEPTH_HEADER * bool(counts) :].tobytes(), where, thermal)
        return _raw(message, where, thermal)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read an image on {where}: it is damaged, or of an unknown format.") from error


def _raw(image: Any, where: str, thermal: bool) -> np.ndarray:
    encoding = image.encoding.lower()
    if named := re.fullmatch(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)", encoding):
        kind, bits, channels = "u", int(named[2]), _CHANNELS.get(named[1], 1)
    elif typed := re.fullmatch(r"(8|16|32|64)([usf])c([1-4])", encoding):
        kind, bits, channels = typed[2].replace("s", "i"), int(typed[1]), int(typed[3])
    elif encoding in _YUV:
        kind, bits, channels = "u", 8, 2
    else:
        raise InputError(f"{where} has images in the encoding {image.encoding[:40]!r}, which is not known.")
    check_size(image.width, image.height, where, thermal)
    rows = image.data.reshape(image.height, -1)[:, : image.width * channels * bits // 8]  # Drivers get `step` wrong.
    dtype = f"{'>' if image.is_bigendian else '<'}{kind}{bits // 8}"
    pixels = rows.copy().view(dtype).reshape(image.height, image.width, channels)
    if encoding in _YUV:
        return cv2.cvtColor(pixels, _YUV[encoding])
    if encoding.startswith("bayer"):
        pattern = getattr(cv2, f"COLOR_Bayer{encoding[6:10].upper()}2RGB")
        return cv2.cvtColor(pixels.astype(f"u{bits // 8}"), pattern)
    return pixels[..., 0] if channels == 1 else pixels[..., 2::-1] if encoding.startswith("bgr") else pixels
