"""Write a built-in scene in the TRNeRF dataset's layout."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml
from tqdm import tqdm

from splat_thermal.errors import InputError, reading
from splat_thermal.simulation import imu, layout
from splat_thermal.simulation.imaging import Timing, mono_image, mover_masks, thermal_image
from splat_thermal.simulation.motion import plan_walk, rooms_passed
from splat_thermal.simulation.movers import load_movers
from splat_thermal.simulation.readout import draw_pattern, quantise, read_mono, read_thermal
from splat_thermal.simulation.rig import Rig, build_rig
from splat_thermal.simulation.scenes import SCENES, describe_place, load_scene
from splat_thermal.simulation.schedule import RATE, Schedule, clip, survey
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.simulation.world import load_world

MARKER = "simulated.yaml"


def write_dataset(scene: str, settings: SimulationSettings, root: Path, overwrite: bool = False) -> None:
    """Write the calibration, the scene's sequence and its place's slow sequence under `root`.

    Scenes with the same settings can share a root. Real data is never replaced, and simulated data only with
    `overwrite`.
    """
    settings.check()
    named = load_scene(scene)
    if settings.onward and "row" not in describe_place(named.place):
        raise InputError(f"simulation.onward walks through a row of rooms, and {scene} has none. Choose one indoors.")
    schedules = [clip(named, settings.seconds)]
    others = _scenes_present(root, settings, overwrite)
    if scene in others and not overwrite:
        raise InputError(f"{root} already holds {scene}. Add overwrite=true to write it again.")
    others -= {scene}
    slow = load_scene(f"{named.place}_slow")
    if slow.name not in {scene, *others} and not settings.onward:
        schedules.append(survey(slow))

    # The marker comes first, so that what an interrupted run leaves cannot be taken for real data.
    _write_marker(root, others, settings)
    rig = build_rig(settings)
    layout.write_calibration(root, rig)
    total = sum(schedule.image_count for schedule in schedules)
    with tqdm(total=total, desc=f"Simulating {scene}", unit="image", disable=None) as progress:
        for schedule in schedules:
            folder = root / schedule.scene.folder
            partial = root / f".partial.{folder.name}"
            partial.mkdir(exist_ok=True)
            try:
                _write_sequence(partial, schedule, rig, settings, progress)
                folder.mkdir(exist_ok=True)
                for path in partial.iterdir():
                    path.replace(folder / path.name)
            finally:
                shutil.rmtree(partial)
    _write_marker(root, {scene, *others}, settings)


def _scenes_present(root: Path, settings: SimulationSettings, overwrite: bool) -> set[str]:
    """The scenes that `root` holds with these settings. `overwrite` clears away those with other settings."""
    if root.exists() and not root.is_dir():
        raise InputError(f"Cannot write a dataset to {root}: it is a file.")
    marker = root / MARKER
    if not marker.exists():
        for name in ("cam_calibration", *(load_scene(scene).folder for scene in SCENES)):
            if (root / name).exists():
                raise InputError(f"{root} holds a dataset that is not simulated ({name}). Choose another folder.")
        return set()
    with reading(marker, "a simulated dataset's settings"):
        content = yaml.safe_load(marker.read_text())
        theirs = asdict(SimulationSettings()) | content["settings"]
        changed = [name for name, value in asdict(settings).items() if theirs[name] != value]
        if not changed:
            return set(content["scenes"])
        if not overwrite:
            raise InputError(
                f"{root} was simulated with other settings ({', '.join(changed)}). "
                "Choose another folder, or add overwrite=true to replace all of it."
            )
        for scene in map(load_scene, content["scenes"]):
            for name in (scene.folder, f"slow_{scene.place}"):
                for path in (root / name).glob("*.h5"):
                    path.unlink()
        return set()


def _write_marker(root: Path, scenes: set[str], settings: SimulationSettings) -> None:
    layout.write_yaml(root / MARKER, {"scenes": sorted(scenes), "settings": asdict(settings)})


def _generator(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has a stream of its own, so that one setting changes nothing else."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def _write_sequence(folder: Path, schedule: Schedule, rig: Rig, settings: SimulationSettings, progress: tqdm) -> None:
    scene = schedule.scene
    walk = plan_walk(scene, schedule.seconds, settings.onward)
    world = load_world(scene.place, settings.seed, rooms_passed(scene, walk, schedule.seconds))
    timing = Timing(settings.tau, settings.readout, settings.delay, settings.exposure)
    pattern = draw_pattern(rig.thermal.size, settings.pattern, _generator(settings.seed, "pattern"))
    thermal_rng, mono_rng, imu_rng = _generator(settings.seed, scene.name).spawn(3)
    pinhole = rig.thermal.undistorted()
    movers = load_movers(scene.place, settings) if len(schedule.truth) else []  # A survey is of the empty place.

    def film(name: str, group: str, triggers: np.ndarray, take: Callable[[float], np.ndarray]) -> None:
        def images() -> Iterator[np.ndarray]:
            for trigger in triggers:
                yield take(trigger / RATE)
                progress.update()

        if len(triggers):
            layout.write_images(folder / f"{name}.h5", group, schedule.timestamps(triggers / RATE), images())

    def raw(time: float) -> np.ndarray:
        counts = thermal_image(world, rig.thermal, walk, time, timing, movers)
        return read_thermal(counts, pattern, settings.noise, thermal_rng)

    def sharp(time: float) -> np.ndarray:
        return quantise(thermal_image(world, pinhole, walk, time, Timing(), movers), np.uint16)

    def left(time: float) -> np.ndarray:
        return read_mono(mono_image(world, rig.mono_left, walk, time, movers), mono_rng)

    def right(time: float) -> np.ndarray:
        return read_mono(mono_image(world, rig.mono_right, walk, time, movers), mono_rng)

    film("adk_right", "image_raw", schedule.thermal, raw)
    film("pseudo_ground_truth_adk_right", "image_rendered", schedule.truth, sharp)
    film("mono_left", "image_raw", schedule.mono_left, left)
    film("mono_right", "image_raw", schedule.mono_right, right)
    np.save(folder / "fixed_pattern_counts.npy", pattern.offset.astype(np.float32))

    times = schedule.poses / RATE
    layout.write_poses(folder / "pseudo_ground_truth_poses.h5", schedule.timestamps(times), walk(times))
    if movers:
        masks = np.stack([mover_masks(world, pinhole, walk, time, movers) for time in schedule.truth / RATE], 1)
        truths = {mover.name: (mover.path(times), own) for mover, own in zip(movers, masks, strict=True)}
        layout.write_movers(folder / "movers.h5", schedule.timestamps(times), truths)
    times = np.arange(np.floor(times[0] * imu.RATE), np.ceil(times[-1] * imu.RATE) + 1) / imu.RATE
    turn, force = imu.measure(walk, rig.rig_from_imu, times, imu_rng)
    layout.write_imu(folder / "imu.h5", schedule.timestamps(times), turn, force)
