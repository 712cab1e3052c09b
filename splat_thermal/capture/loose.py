"""A user's own recording: frames, and whatever else was given or lies in their bag."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from splat_thermal.capture import exif
from splat_thermal.capture.calibration import Camchain, read_camchain
from splat_thermal.capture.coverage import span
from splat_thermal.capture.formats.source import Source
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.imu import Imu, read_mounted_imu
from splat_thermal.capture.pose_files import given_lens, given_poses
from splat_thermal.capture.recording import Capture, Stream, checked_stream
from splat_thermal.capture.ros import rig
from splat_thermal.capture.ros.bag import IMAGES, IMUS, LENSES
from splat_thermal.capture.ros.images import thermal_topic
from splat_thermal.capture.slow import slow_settings
from splat_thermal.capture.sources import Place, timed_source
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings.data import SIDES, DataSettings

STILLS_SECONDS = 10  # Between stills that have no times.


def read_loose(data: DataSettings) -> Capture:
    main = _Pass(data)
    capture = main.capture()
    if data.slow:
        mono = {side: place for side, (place, _, _) in main.sides.items()}
        slow = _Pass(slow_settings(data, main.place, mono), main).capture()
        if slow.poses is None and len(capture.mono if capture.poses is None else slow.mono) < 2:
            raise InputError("data.slow needs poses in the same world frame, data.slow_poses=FILE, or a stereo pair.")
        if capture.poses is None and len(capture.mono) < 2:
            raise InputError("data.slow needs data.poses or a stereo pair, to put both passes in one world frame.")
        notes = (f"Slow pass: {note}" for note in slow.notes)
        capture = replace(capture, slow=slow, notes=(*capture.notes, *notes))
    return capture


class _Pass:
    """One run of the rig. A slow pass has the `main` one's calibration."""

    def __init__(self, data: DataSettings, main: "_Pass | None" = None) -> None:
        assert data.frames
        self.data, self.place, self.main = data, Place.of(data.frames), main
        self.bag = self.place.bag if self.place.is_bag else None
        calibration = Place.of(data.calibration, self.place) if data.calibration else None
        self.chain: Camchain | None = main.chain if main else None
        if calibration and not (main or calibration.is_bag):
            self.chain = read_camchain(calibration.path)
        place = self.place
        if self.bag and not place.part and data.camera:
            hint = self.chain.find(data.camera).topic if self.chain else data.camera
            place = replace(place, part=thermal_topic(self.bag, hint))
        self.source = timed_source(place, data.timestamps, data.fps, True, "data.slow" if main else "data.frames")
        self.place = replace(place, part=self.source.topic or place.part)
        self.notes, self.entries = list(self.source.notes), dict[str, str | None]()
        self.frame = self.bag.frame(self.source.topic) if self.bag else ""
        self.stamps_ns = self._times()
        self.sides = {side: found for side in SIDES if (found := self._side(side))}
        if not (main or self.chain) and (calibration or self.bag):
            self.chain = self._bag_chain(calibration)
        if not self.chain and (needs := [name for name in (*SIDES, "slow") if getattr(data, name)]):
            raise InputError(f"data.{needs[0]} needs data.calibration, or CameraInfo in the bag.")
        if data.camera and not self.chain:
            raise InputError("data.camera names an entry of data.calibration, and would be ignored without it.")
        self.camera: str | None = main.camera if main else self._entry(self.place, self.source, data.camera)

    def capture(self) -> Capture:
        data, frames, chain = self.data, self.source.frames, self.chain
        lens = chain.find(self.camera).lens if chain else given_lens(data, frames, self.stamps_ns)
        thermal = checked_stream(frames, self.stamps_ns, lens or _guessed_lens(frames), self.place.path)
        mono = tuple(self._mono(side, *found) for side, found in self.sides.items())
        poses, imu = self._poses(), None if self.main else self._imu()
        return Capture(
            self.place.path.resolve().name,
            thermal,
            poses,
            mono,
            notes=tuple(self.notes),
            imu=imu,
            calibrated=bool(lens),
            stamped=not data.fps,
            values=self.source.values,
        )

    def _times(self) -> np.ndarray:
        if self.source.stamps_ns is not None:
            return self.source.stamps_ns
        if self.main and not self.source.frames.files:
            raise InputError(f"data.slow={self.place} has no times of its own. Give data.slow_timestamps=FILE.")
        if not self.source.frames.files:
            raise InputError("A video or a stack of frames needs data.timestamps=FILE or data.fps=RATE.")
        self.notes.append(
            "The frames have no times, and are taken for separate stills. For a video, give data.fps=RATE."
        )
        return self.source.frames.indices * STILLS_SECONDS * 10**9

    def _bag_chain(self, calibration: Place | None) -> Camchain | None:
        bag = (calibration or self.place).bag
        info = (
            bag.choose(calibration.part, LENSES, "CameraInfo", "data.calibration")
            if calibration and calibration.part
            else ""
        )
        topics = [self.source.topic or self.data.camera or thermal_topic(bag)]
        topics += [source.topic or name for _, source, name in self.sides.values()] + [self.data.poses_of or ""]
        known = [found[0] if len(found := bag.matching(topic, IMAGES)) == 1 else "" for topic in topics]
        chain = rig.bag_camchain(bag, known[0], list(filter(None, known[1:])), info)
        if chain and not calibration:
            self.notes.append("The lens is the bag's CameraInfo.")
        elif not chain and (calibration or bag.topics(LENSES)):
            problem = f"{bag.path} has no calibrated CameraInfo beside the thermal images."
            advice = (
                f"Name one, as in data.calibration={bag.path}:TOPIC: {', '.join(bag.topics(LENSES)) or 'it has none'}."
            )
            if calibration:
                raise InputError(f"{problem} {advice}")
            self.notes.append(f"{problem} The lens is estimated. {advice}")
        return chain

    def _entry(self, place: Place, source: Source, name: str | None, setting: str = "data.camera") -> str | None:
        """A source's camera in the calibration: the one of that name, or else of its topic or its file's name."""
        if self.chain is None:
            return None
        same = [
            entry for entry in self.chain.cameras if source.topic and rig.plain(entry.topic) == rig.plain(source.topic)
        ]
        if not name and len(same) == 1:
            return same[0].name
        if not name and len(place.path.stem) > 3:
            with suppress(InputError):
                return self.chain.find(place.path.stem).name
        return self.chain.find(name or (None if setting == "data.camera" else setting.rpartition(".")[2]), setting).name

    def _side(self, side: str) -> tuple[Place, Source, str] | None:
        """A camera of the stereo pair: as given, or in the bag under the topic that its calibration has."""
        name, given, place = getattr(self.data.names, side), getattr(self.data, side), None
        if given:
            place = Place.of(given, self.place)
        elif self.bag and self.chain and not self.main:
            with suppress(InputError):
                wanted = rig.plain(self.chain.find(name).topic)
                topics = [topic for topic in self.bag.topics(IMAGES) if rig.plain(topic) == wanted]
                if topics and topics[0] != self.source.topic:
                    place = Place(self.place.path, topics[0])
                    self.notes.append(f"The stereo pair's {side.removeprefix('mono_')} camera is {topics[0]}.")
        if place is None:
            return None
        source = timed_source(place, getattr(self.data, f"{side}_timestamps"), None, False, f"data.{side}")
        self.notes.extend(source.notes)
        return replace(place, part=source.topic or place.part), source, name

    def _mono(self, side: str, place: Place, source: Source, name: str) -> Stream:
        assert self.chain
        stamps_ns = source.stamps_ns
        if stamps_ns is None or (self.data.fps and not getattr(self.data, f"{side}_timestamps")):
            if len(source.frames) != len(self.stamps_ns):
                raise InputError(f"data.{side}={place} has no times on the frames' clock. Give data.{side}_timestamps.")
            stamps_ns = self.stamps_ns
            self.notes.append(f"data.{side} has as many frames as the thermal camera, and is given their times.")
        thermal = self.chain.find(self.camera)
        entry = (
            self.main.entries[side]
            if self.main
            else self._entry(place, source, None if name == side else name, f"data.names.{side}")
        )
        self.entries[side], camera = entry, self.chain.find(entry)
        if camera is thermal:
            raise InputError(
                f"{self.chain.path} has no camera of its own for data.{side}. Name it with data.names.{side}."
            )
        if stamps_ns[-1] < self.stamps_ns[0] or stamps_ns[0] > self.stamps_ns[-1]:
            raise InputError(
                f"data.{side} runs from {span(stamps_ns)}, and the thermal frames from {span(self.stamps_ns)}."
            )
        stream = checked_stream(source.frames, stamps_ns, camera.lens, place.path)
        return replace(stream, thermal_from_camera=self.chain.a_from_b(thermal, camera))

    def _poses(self) -> Poses | None:
        data, chain = self.data, self.chain
        place = Place.of(data.pose_file, self.place) if data.pose_file else None
        if not (place and place.is_bag):
            poses = given_poses(data, self.camera, chain, self.source.frames, self.stamps_ns)
            if poses or data.poses or not (self.bag and rig.has_poses(self.bag, self.frame, chain)):
                return poses
        poses, words = rig.bag_poses(
            (place or self.place).bag, place.part if place else "", self.frame, chain, self.camera, data
        )
        self.notes.append(f"The poses are read from {words}.")
        return poses

    def _imu(self) -> Imu | None:
        chain = self.chain
        if self.data.imu:
            place = Place.of(self.data.imu, self.place)
            if self.data.fps:
                raise InputError("data.imu needs the frames' own times, and not data.fps.")
            if place.is_bag:
                return rig.bag_imu(place.bag, place.part, self.frame, chain, self.camera)
            if not chain:
                raise InputError("data.imu needs data.calibration=CAMCHAIN.yaml with T_cam_imu.")
            return read_mounted_imu(place.path, chain, chain.find(self.camera))
        if self.bag and self.bag.topics(IMUS) and not self.data.fps:
            try:
                return rig.bag_imu(self.bag, "", self.frame, chain, self.camera)
            except InputError as error:
                self.notes.append(f"The IMU is not used. {error}")
        return None


def _guessed_lens(frames: Frames) -> Lens:
    width, height = frames.size
    focal = (exif.focal_length(frames.files[0], width) if frames.files else None) or float(max(width, height))
    return Lens(width, height, (focal, focal, (width - 1) / 2, (height - 1) / 2))
