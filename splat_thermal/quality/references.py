"""The images that a run is scored against, and which of its frames they show."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from splat_thermal.capture.dataset import read_dataset
from splat_thermal.capture.formats.arrays import open_h5
from splat_thermal.capture.formats.source import Source
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.loose import read_loose
from splat_thermal.capture.radiometry import in_counts
from splat_thermal.capture.recording import Capture
from splat_thermal.capture.sources import Place, open_source, timed_source
from splat_thermal.errors import InputError
from splat_thermal.fitting.schedule import held_out
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings
from splat_thermal.sfm.posed import Posed
from splat_thermal.storage import digest

KINDS = {
    "truth": "restored frames against the simulation's true views",
    "dataset": "restored frames against the dataset's references",
    "pseudo": "restored frames against pseudo ground truth, fitted to the slow sequence",
    "named": "restored frames against the frames of references=",
    "held_out": "held-out raw frames against their prediction through the sensor model",
    "none": "tags in the restored frames, as there are no references and no held-out frames",
}
DATASET_PEAK = 600.0  # Counts: about 10 K.
# The protocol's black and white, and how near a slow pose must be, in metres and degrees.
COUNTS = {
    ("indoor", "adk_right"): (22884, 23486),
    ("indoor", "adk_left"): (22848, 23468),
    ("outdoor", "adk_right"): (22460, 25598),
    ("outdoor", "adk_left"): (22476, 25473),
}
NEAR = {"fast": (0.19, 9), "medium": (0.10, 10)}


@dataclass(frozen=True)
class References:
    kind: str
    frames: np.ndarray  # [N]: of the capture
    images: Frames  # [N], at the capture's size
    lens: Lens
    counts: tuple[float, float]  # Black and white, for what is measured on 8 bits.
    peak: float | None  # None for held-out frames, whose peak is the range that a frame spans.
    dtype: np.dtype
    usable: np.ndarray  # [H, W] bool: the pixels that count.
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(kind: str, frames: np.ndarray, images: Frames, lens: Lens, data: DataSettings) -> References:
        images = replace(images, size=(lens.width, lens.height))
        sample = images.sample(16)
        low, middle, high = np.percentile(sample, [0.5, 50, 99.5]).tolist()
        counts = COUNTS.get((str(data.scene).partition("_")[0], data.camera or "adk_right"))
        if sample.itemsize == 1:
            counts, peak = (0, 255), 255.0
        else:
            # A recording in the dataset's layout may be from a camera with another level.
            own = np.floor(low).item(), np.floor(high).item() + 1
            counts, peak = counts if counts and counts[0] < middle < counts[1] else own, own[1] - own[0]
        peak = DATASET_PEAK if data.scene and sample.itemsize > 1 else peak
        return References(
            kind, frames, images, lens, counts, None if kind == "held_out" else peak, sample.dtype, lens.usable.numpy()
        )

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def identity(self) -> str:
        chosen = [self.lens] * (self.kind == "named")  # Any other kind's lens follows from the recording.
        return digest(self.kind, self.frames.tobytes(), self.images.identity, self.counts, self.peak, *chosen)

    def only(self, keep: np.ndarray) -> References:
        return replace(self, frames=self.frames[keep], images=self.images.only(keep))

    def thinned(self, most: int) -> References:
        return self.only(np.unique(np.linspace(0, len(self) - 1, most).round().astype(int)))


def pinhole(lens: Lens, width: int) -> Lens:
    """The undistorted lens of frames that are `width` wide, at the size of `lens`."""
    return (
        lens.undistorted()
        if width == lens.width
        else lens.scaled(width / lens.width).undistorted().scaled(lens.width / width)
    )


def raw_references(kind: str, capture: Capture, data: DataSettings, lens: Lens) -> References | None:
    """The held-out frames, or for the kind `none` all of them."""
    stream = capture.thermal
    frames = np.flatnonzero(held_out(len(stream), data.holdout)) if kind == "held_out" else np.arange(len(stream))
    if not len(frames):
        return None
    references = References.of(kind, frames, stream.frames.only(frames), lens, data)
    return references if stream.mask is None else replace(references, usable=references.usable & stream.mask)


def dataset_references(capture: Capture, data: DataSettings, near: bool | None = None) -> References | None:
    """Those in the sequence's folder. They are pseudo ground truth if they can have come from its slow sequence."""
    if not (data.root and data.scene):
        return None
    place, pace = data.scene.split("_")
    path = Path(data.root, f"{pace}_{place}", f"pseudo_ground_truth_{data.camera or 'adk_right'}.h5")
    if not path.exists():
        return None
    images, stamps_ns = open_h5(path, "image_rendered")
    _, frames, views = np.intersect1d(capture.thermal.stamps_ns, stamps_ns[: len(images)], return_indices=True)
    if not len(frames):
        return None
    _check_size(capture, images, path)
    images, lens = in_counts(images, capture.values), pinhole(capture.thermal.lens, images.size[0])
    references = References.of("truth" if capture.simulated else "dataset", frames, images.only(views), lens, data)
    if near is None:
        near = not capture.simulated and bool(capture.slow and not capture.slow.thermal.stills and surveyed(data))
    return near_slow(references, capture, data) if near else references


def named_references(place: Place, capture: Capture, data: DataSettings, lens: Lens, undistorted: bool) -> References:
    source, own = open_source(place, setting="references"), capture.thermal.frames
    images = in_counts(source.frames, capture.values)
    _check_size(capture, images, place)
    if images[0].dtype != own[0].dtype:
        raise InputError(
            f"{place} and the recording differ in bit depth. References must be in the recording's counts."
        )
    frames, views = _matched(source, capture, data, place)
    return References.of(
        "named", frames, images.only(views), pinhole(lens, images.size[0]) if undistorted else lens, data
    )


def _matched(source: Source, capture: Capture, data: DataSettings, place: Place) -> tuple[np.ndarray, np.ndarray]:
    """Frames and their references: by name, by timestamp, or one for each frame of the run or of the recording."""

    def names(frames: Frames) -> list[str]:
        return [frames.names[index] for index in frames.indices] if frames.names else []

    images, own, stamps = source.frames, capture.thermal.frames, capture.thermal.stamps_ns
    times = [] if source.stamps_ns is None else source.stamps_ns[images.indices]
    for ours, theirs in ((names(own), names(images)), (stamps, names(images)), (stamps, times)):
        _, frames, views = np.intersect1d(np.array(ours, str), np.array(theirs, str), return_indices=True)
        if len(frames) >= min(2, len(images)):
            return np.sort(frames), views[frames.argsort()]  # One alone may be a 0 among numbered files.
    if len(images) == len(own):
        return np.arange(len(own)), np.arange(len(own))
    whole = timed_source(Place.of(data.frames), data.timestamps, data.fps, True, "").frames if data.frames else own
    if len(images) != len(whole):
        raise InputError(
            f"{place} has {len(images)} frames, and the recording has {len(whole)}. Give one for each, or "
            "name each file as its raw frame is named or by its timestamp in nanoseconds."
        )
    return np.arange(len(own)), np.searchsorted(whole.indices, own.indices)


def _check_size(capture: Capture, images: Frames, where: object) -> None:
    own = capture.thermal.frames
    height, width = own.read(int(own.indices[0])).shape
    if images.size not in (own.size, (width, height)):
        raise InputError(
            f"{where} has frames of {images.size[0]}x{images.size[1]}, and the recording of {width}x{height}."
        )


def surveyed(data: DataSettings) -> Capture | None:
    """The recording, if it and its slow pass come with poses. A dataset's are its own, whatever a run was given."""
    if data.root and data.scene:
        own = DataSettings(camera=data.camera, calibration=data.calibration, names=data.names)
        capture = read_dataset(Path(data.root), data.scene, own)
    elif data.slow:
        capture = read_loose(data)
    else:
        return None
    return capture if capture.poses and capture.slow and capture.slow.poses else None


def poses_at(capture: Capture, stamps_ns: np.ndarray) -> np.ndarray:
    """World from camera `[N, 4, 4]`, or NaN where the poses do not reach."""
    path = Trajectory.through(capture.path, np.zeros(3))
    poses = Posed(replace(capture.thermal, stamps_ns=stamps_ns), path).poses(np.arange(len(stamps_ns)))
    return np.where(path.covers(path.seconds(stamps_ns))[:, None, None], poses, np.nan)


def has_neighbour(poses: np.ndarray, others: np.ndarray, metres: float, degrees: float) -> np.ndarray:
    """`[N]`: whether one and the same of `others [M, 4, 4]` is that near both in position and in rotation."""
    others, near = others[np.isfinite(others[:, 0, 0])], np.zeros(len(poses), bool)
    tree, least_trace = KDTree(others[:, :3, 3]), 1 + 2 * np.cos(np.radians(degrees))
    for index in np.flatnonzero(np.isfinite(poses[:, 0, 0])):
        close = others[tree.query_ball_point(poses[index, :3, 3], metres), :3, :3]
        near[index] = ((close * poses[index, :3, :3]).sum((1, 2)) >= least_trace).any()
    return near


def near_frames(stamps_ns: np.ndarray, data: DataSettings) -> tuple[np.ndarray, str]:
    """The protocol's rule for pseudo ground truth: `[N]` bool, and what it did in words."""
    if not (whole := surveyed(data)) or not whole.slow:
        raise InputError("Nearness to the slow sequence needs that sequence, and poses for both.")
    metres, degrees = NEAR.get(str(data.scene).partition("_")[2], NEAR["medium"])
    slow = poses_at(whole.slow, whole.slow.thermal.stamps_ns)
    near = has_neighbour(poses_at(whole, stamps_ns), slow, metres, degrees)
    return (
        near,
        f"{near.sum()} of {len(near)} frames lie within {metres * 100:.0f} cm and {degrees} degrees of a slow pose.",
    )


def near_slow(references: References, capture: Capture, data: DataSettings) -> References:
    near, note = near_frames(capture.thermal.stamps_ns[references.frames], data)
    return replace(references.only(near), notes=(*references.notes, note))
