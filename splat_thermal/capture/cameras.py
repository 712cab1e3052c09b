"""The cameras of a user's own rig: their frames, and which entry of the calibration each one is."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from splat_thermal.capture.calibration import Camchain, Camera
from splat_thermal.capture.coverage import span
from splat_thermal.capture.formats.source import Source
from splat_thermal.capture.recording import Stream, check_lens, checked_stream
from splat_thermal.capture.ros.bag import IMAGES, LENSES, plain
from splat_thermal.capture.ros.images import thermal_topic
from splat_thermal.capture.ros.rig import bag_camchain
from splat_thermal.capture.sources import Place, timed_source
from splat_thermal.errors import InputError
from splat_thermal.settings.data import SIDES, DataSettings


@dataclass(frozen=True)
class Feed:
    """One camera's frames, and where they came from."""

    place: Place  # With the topic that was chosen.
    source: Source

    @staticmethod
    def open(place: Place, timestamps: str | None, fps: float | None, setting: str) -> Feed:
        source = timed_source(place, timestamps, fps, "mono" not in setting, setting)
        return Feed(replace(place, part=source.topic or place.part), source)

    def camera(self, chain: Camchain, name: str | None, setting: str, usual: str | None = None) -> Camera:
        """The entry of that `name`; else the one with its topic, or its file's name; else the `usual` one."""
        topic, stem = plain(self.source.topic), self.place.path.stem
        if not name and topic and len(same := [entry for entry in chain.cameras if plain(entry.topic) == topic]) == 1:
            return same[0]
        if not name and len(stem) > 3:
            with suppress(InputError):
                return chain.find(stem)
        return chain.find(name or usual, setting)


def thermal_feed(data: DataSettings, chain: Camchain | None, setting: str) -> Feed:
    place = Place.of(str(data.frames))
    if data.camera and place.is_bag and not place.part:
        place = replace(place, part=thermal_topic(place.bag, chain.find(data.camera).topic if chain else data.camera))
    return Feed.open(place, data.timestamps, data.fps, setting)


def pair_feeds(data: DataSettings, thermal: Feed, chain: Camchain | None, notes: list[str]) -> dict[str, Feed]:
    """As given, or in the thermal camera's bag under the topics that the calibration has for them."""
    feeds = {}
    for side in SIDES:
        place = Place.of(given, thermal.place) if (given := getattr(data, side)) else None
        if place is None and chain and thermal.source.topic:
            with suppress(InputError):
                wanted = plain(chain.find(getattr(data.names, side)).topic)
                topics = [topic for topic in thermal.place.bag.topics(IMAGES) if plain(topic) == wanted]
                if topics and topics[0] != thermal.source.topic:
                    place = Place(thermal.place.path, topics[0])
                    notes.append(f"The stereo pair's {side.removeprefix('mono_')} camera is {topics[0]}.")
        if place:
            feeds[side] = Feed.open(place, getattr(data, f"{side}_timestamps"), None, f"data.{side}")
            notes.extend(feeds[side].source.notes)
    return feeds


def chain_in_bag(data: DataSettings, thermal: Feed, pair: dict[str, Feed], notes: list[str]) -> Camchain | None:
    """From the bag that `data.calibration` names, or else from the frames' own."""
    place = Place.of(data.calibration, thermal.place) if data.calibration else Place(thermal.place.path)
    bag, names = place.bag, [feed.source.topic or getattr(data.names, side) for side, feed in pair.items()]
    info = place.part and bag.choose(place.part, LENSES, "CameraInfo", "data.calibration")
    names = [thermal.source.topic or data.camera or thermal_topic(bag), *names, data.poses_of or ""]
    own, *others = (found[0] if name and len(found := bag.matching(name, IMAGES)) == 1 else "" for name in names)
    infos = ", ".join(bag.topics(LENSES))
    try:
        if not (chain := bag_camchain(bag, own, list(filter(None, others)), info)):
            raise InputError(
                f"{bag.path} has no calibrated CameraInfo beside the thermal images. "
                f"Name one, as in data.calibration={bag.path}:TOPIC: {infos or 'it has none'}."
            )
        check_lens(thermal.source.frames, chain.cameras[0].lens, thermal.place.path)
    except InputError as error:
        if data.calibration or (pair and infos):
            raise
        notes.extend([f"The lens is estimated. {error}"] * bool(infos))  # Drivers publish whatever file they find.
        return None
    notes.extend(["The lens is the bag's CameraInfo."] * (not data.calibration))
    return chain


def side_camera(data: DataSettings, side: str, feed: Feed, chain: Camchain) -> Camera:
    name = getattr(data.names, side)
    return feed.camera(chain, None if name == side else name, f"data.names.{side}", side)


def side_stream(
    data: DataSettings, side: str, feed: Feed, chain: Camchain, thermal: Camera, times_ns: np.ndarray, notes: list[str]
) -> Stream:
    """A camera of the pair, beside a `thermal` one whose frames have those times."""
    frames, stamps_ns, camera = feed.source.frames, feed.source.stamps_ns, side_camera(data, side, feed, chain)
    if stamps_ns is None or (data.fps and not getattr(data, f"{side}_timestamps")):
        if len(frames) != len(times_ns):
            raise InputError(f"{feed.place} has no times on the thermal frames' clock. Give data.{side}_timestamps.")
        stamps_ns = times_ns
        notes.append(f"data.{side} has as many frames as the thermal camera, and is given their times.")
    if camera is thermal:
        raise InputError(f"{chain.path} has no camera of its own for data.{side}. Name it with data.names.{side}.")
    if stamps_ns[-1] < times_ns[0] or stamps_ns[0] > times_ns[-1]:
        raise InputError(f"data.{side} runs from {span(stamps_ns)}, and the thermal frames from {span(times_ns)}.")
    stream = checked_stream(frames, stamps_ns, camera.lens, feed.place.path)
    return replace(stream, thermal_from_camera=chain.a_from_b(thermal, camera), ahead=camera.ahead_of(thermal))
