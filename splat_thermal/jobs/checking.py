"""Says what a recording holds, and stops where `train` would."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from splat_thermal.capture.coverage import coverage, only_covered
from splat_thermal.capture.recording import Capture
from splat_thermal.checking.poses import Verdict
from splat_thermal.checking.summary import WARNING, Line, frame_lines, pose_lines, verdict_lines
from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import RunFolder
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.jobs.opening import completed, judgement, opened_capture
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.run import RunSettings

LENS_FRAMES = 200  # From which a lens that is not given is estimated, to test the poses with.


def check(settings: RunSettings) -> list[Line]:
    """Prints each finding as it comes, and returns them all. It writes to the cache alone."""
    found: list[Line] = []

    def say(lines: Iterable[Line]) -> None:
        for label, words in lines:
            print(f"{label:9}{words}", flush=True)
            found.append((label, words))

    device, folder = choose_device(settings.device), RunFolder(settings)
    with folder.claimed():  # A folder that holds something else is refused here.
        pass
    capture = opened_capture(settings)
    say([("Name", capture.name + " (simulated)" * capture.simulated)])
    say(frame_lines(capture, settings.sensor))
    say(("Note", note) for note in capture.notes)
    say(pose_lines(capture.poses))
    if capture.poses is not None:
        verdict = _verdict(replace(capture, notes=()), settings)
        say(verdict_lines(verdict, len(capture.thermal)))
        say((WARNING, note) for note in verdict.capture.notes)
    warnings = sum(label == WARNING for label, _ in found)
    print(f"Ready to train on {device}, into {folder.path}." + f" Warnings: {warnings}." * bool(warnings))
    return found


def _verdict(capture: Capture, settings: RunSettings) -> Verdict:
    if not capture.calibrated:
        covered = only_covered(capture, coverage(capture, Trajectory.through(capture.path)))
        middle = np.abs(np.arange(count := len(covered.thermal)) - count // 2) <= LENS_FRAMES // 2
        try:
            lens = completed(replace(covered, thermal=covered.thermal.only(middle)), settings).thermal.lens
        except InputError as error:
            if middle.all():
                raise
            return Verdict(covered.noting(f"From the middle {middle.sum()} frames alone: {error}"))
        capture = replace(capture, thermal=replace(capture.thermal, lens=lens))
    return judgement(capture, settings)
