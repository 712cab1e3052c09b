"""Composes settings through Hydra, and runs a job or a sweep on them."""

import json
import os
import shutil
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import hydra
from filelock import FileLock
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from tqdm import tqdm

from splat_thermal.command_line.arguments import groups_of, quoted
from splat_thermal.errors import InputError
from splat_thermal.jobs.failures import told
from splat_thermal.quality.tables import reserve
from splat_thermal.settings.restore import KINDS
from splat_thermal.storage import digest, shipped, write_text

Job = Callable[[Any], object]
THREADS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
LOCAL_MINUTES = 30 * 24 * 60  # submitit would end a job after an hour, even one that has only waited for its turn.


def launch(schema: type, job: Job, arguments: list[str], sweeps: bool) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, where it would print them with advice of its own.
    tqdm.set_lock(threading.RLock())  # Its own lock starts a process, which reports a leak if this one is killed.
    ConfigStore.instance().store("schema", schema)
    try:
        if sweeps:
            _sweep(schema, job, arguments)
        else:
            _hydra(schema, partial(_single, job), arguments)
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else "").partition("\n")[0]
        raise InputError(f"{str(error).splitlines()[0].rstrip('.')}{cause and ': '}{cause}.") from error


def _hydra(schema: type, task: Callable[[DictConfig], None], arguments: list[str]) -> None:
    refusals: list[Exception] = []

    def run(config: DictConfig) -> None:  # Hydra needs a plain function.
        try:
            task(config)
        except (InputError, OSError) as error:  # Hydra would print a line of its own before the message.
            refusals.append(error)

    sys.argv[1:] = arguments
    # argparse refuses a help text that is no string, and Hydra 1.3 has one.
    with patch.object(ArgumentParser, "_check_help", create=True):
        hydra.main(str(shipped("conf")), "train" if "method" in groups_of(schema) else "plain", "1.3")(run)()
    if refusals:
        raise refusals[0]


def _checked(config: DictConfig) -> Any:
    settings: Any = OmegaConf.to_object(config)
    if HydraConfig.get().mode == RunMode.MULTIRUN and getattr(settings, "out", None):
        suffix = Path(settings.out).suffix.lower()  # It says what kind of file to write.
        settings.out = str(Path(settings.out, f"{HydraConfig.get().job.num}{suffix * (suffix in (*KINDS, '.ply'))}"))
    settings.check()
    return settings


def _single(job: Job, config: DictConfig) -> None:
    job(_checked(config))


def _sweep(schema: type, job: Job, arguments: list[str]) -> None:
    """Jobs may run in other processes or on other machines, so each leaves its outcome in a file."""
    points, settings = _points(schema, arguments)
    if not points:  # Hydra has only shown the settings.
        return
    out = getattr(settings, "out", None)
    stem = Path(out).parent / "sweep" if out else Path(f"runs/sweep-{digest(points)[:6]}/sweep")
    reserve(stem, getattr(settings, "overwrite", False))
    shared = stem.with_name(".sweep").absolute()
    shutil.rmtree(shared / "outcomes", ignore_errors=True)
    (shared / "outcomes").mkdir()
    defaults, slots = _shared_cores(arguments, len(points))
    lost = "It did not report back."
    try:
        defaults = ["--multirun", f"hydra.sweep.dir={quoted(str(shared))}", *defaults]
        _hydra(schema, partial(_point, job, shared, slots), [*defaults, *arguments])
    except HydraException, OmegaConfBaseException:
        raise
    except Exception as error:  # A launcher's own: a process was killed, or the queue refused it.
        lost = f"It did not report back. {told(error)}"
    files = (shared / f"outcomes/{number}.json" for number in range(len(points)))
    outcomes = [json.loads(file.read_text()) if file.exists() else {"failure": lost} for file in files]
    if any("result" in outcome for outcome in outcomes):
        from splat_thermal.quality.sweep import write_sweep

        swept = [name for name in points[0] if any(point[name] != points[0][name] for point in points)]
        table = write_sweep([{name: point[name] for name in swept} for point in points], outcomes, stem)
        print(f"\n{table.as_text()}\nPlot and table: {stem.with_suffix('.html').absolute()}", flush=True)
    if failures := [f"Job {number}: {end['failure']}" for number, end in enumerate(outcomes) if "failure" in end]:
        raise InputError("\n".join(failures))


def _points(schema: type, arguments: list[str]) -> tuple[list[dict[str, Any]], Any]:
    """What each job is given, and one job's settings. All are checked in this process before the first is run."""
    points, settings, faults = [], [], []

    def check(config: DictConfig) -> None:
        context = HydraConfig.get()
        overrides = OverridesParser.create().parse_overrides(list(context.overrides.task))
        values = {override.key_or_group: override.value() for override in overrides}
        points.append(
            {name: "estimate" if value is None and "sensor." in name else value for name, value in values.items()}
        )
        try:
            settings.append(_checked(config))
        except InputError as error:
            faults.append(f"Job {context.job.num}: {error}")

    here = [
        argument for argument in arguments if not argument.lstrip("+").startswith(("hydra/launcher", "hydra.launcher"))
    ]
    with TemporaryDirectory() as scratch:
        _hydra(schema, check, ["--multirun", f"hydra.sweep.dir={quoted(scratch)}", *here])
    if faults:
        raise InputError("\n".join(faults))
    return points, settings and settings[0]


def _shared_cores(arguments: list[str], jobs: int) -> tuple[list[str], int]:
    """The launcher's defaults, and how many jobs may run at once if it has no limit of its own.

    Jobs on this machine split its cores. The threads' limits hold for the processes that this one starts.
    """
    given = dict(argument.partition("=")[::2] for argument in arguments)
    launcher = given.get("hydra/launcher")
    if launcher not in ("joblib", "submitit_local"):
        return [], 0
    from joblib import cpu_count

    wanted = given.get("hydra.launcher.n_jobs", "")
    together = min(jobs, int(wanted) if wanted.isdecimal() and int(wanted) else cpu_count())
    for name in THREADS:
        os.environ.setdefault(name, str(max(cpu_count() // together, 1)))
    if launcher == "joblib":
        return [f"hydra.launcher.n_jobs={together}"], 0
    return [f"hydra.launcher.timeout_min={LOCAL_MINUTES}"], together


def _point(job: Job, shared: Path, slots: int, config: DictConfig) -> None:
    """A job that fails does not stop the rest of its sweep."""
    context = HydraConfig.get()
    number = int(context.job.num)
    with FileLock(shared / f"slot-{number % slots}") if slots else nullcontext():
        print(f"Job {number}: {' '.join(context.overrides.task)}", flush=True)
        try:
            result = job(_checked(config))
            outcome = {"result": str(result)} if isinstance(result, Path) else {}
        except Exception as error:
            outcome = {"failure": told(error)}
    write_text(shared / f"outcomes/{number}.json", json.dumps(outcome))
