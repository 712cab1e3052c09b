"""Kills a fit with SIGKILL at twenty random moments, gives the same command each time, and compares the results.

    python tools/kill_check.py SCRATCH_FOLDER

Checkpoints come every 0.3 s here, and every other kill waits for a file to be half written. Each run is forked, which
saves its imports.
"""

import json
import multiprocessing
import os
import random
import sys
import time
from pathlib import Path

import torch

from splat_thermal.fitting import loop
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.run_folder import CHECKPOINT, METRICS, PLY, read_checkpoint
from splat_thermal.jobs.training import train
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RunSettings, SensorSettings, TrainSettings
from splat_thermal.simulation.settings import SimulationSettings

KILLS, STEPS = 20, 1000
FORKS = multiprocessing.get_context("fork")
REACHED = FORKS.RawArray("i", 2)  # The first and the latest step of the run under way.


def run(out: Path) -> None:
    def watch(fit: Fit) -> None:
        REACHED[:] = REACHED[0] or fit.steps, fit.steps

    loop.SAVE_EVERY = 0.3
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    scene, sensor = SimulationSettings(width=96, seconds=1), SensorSettings(0.008, 0.01423, 0.0005)
    data, length = DataSettings(scene="indoor_fast"), TrainSettings(steps=STEPS)
    train(RunSettings(data, sensor, train=length, simulation=scene, device="cpu", out=str(out)), watch)


def attempt(out: Path, kill_at: int | None = None, writing: bool = False) -> None:
    """Kills within a second of the start, or at a step and then perhaps at the next write."""
    REACHED[:] = 0, 0
    (process := FORKS.Process(target=run, args=[out])).start()
    if kill_at is not None:
        time.sleep(random.random() * (not kill_at))
        while process.is_alive() and (REACHED[1] < kill_at or (writing and not any(out.glob(".partial.*")))):
            time.sleep(0.002)
        time.sleep(random.random() * (not writing) * (0.5 if kill_at == STEPS else 0.02))
        process.kill()
    process.join()
    assert process.exitcode == (0 if kill_at is None else -9), f"The run ended with {process.exitcode}."


def main(scratch: Path) -> None:
    torch.set_num_threads(1)  # Threads do not survive a fork.
    random.seed(0)
    attempt(unbroken := scratch / "unbroken")
    killed, saved = scratch / "killed", 0
    for number, step in enumerate([0, *sorted(random.sample(range(1, STEPS), KILLS - 3)), 0, STEPS]):
        attempt(killed, step, writing=number % 2 == 1)
        assert REACHED[0] in (0, saved + 1), f"It went on from step {REACHED[0] - 1}, and not from {saved}."
        saved = read_checkpoint(killed)["fit"]["steps"] if (killed / CHECKPOINT).exists() else 0
        halves = [path.name for path in killed.glob(".partial.*")]
        print(f"Killed at step {REACHED[1]}, with step {saved} saved.", *halves, flush=True)
    attempt(killed)
    for out in (unbroken, killed):
        print(f"{out.name}: {json.loads((out / METRICS).read_text())['truth']['psnr']:.3f} dB")
    print("Identical scenes:", (unbroken / PLY).read_bytes() == (killed / PLY).read_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
