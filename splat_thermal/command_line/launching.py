"""Composes settings through Hydra, and runs a job or a sweep on them."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from splat_thermal.command_line.arguments import groups_of, quoted
from splat_thermal.errors import InputError
from splat_thermal.storage import shipped


def launch(schema: type, job: Callable[[Any], object], arguments: list[str], sweeps: bool) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, where it would print them with advice of its own.
    ConfigStore.instance().store("schema", schema)
    try:
        with TemporaryDirectory() as scratch:
            sweep = ["--multirun", f"hydra.sweep.dir={quoted(scratch)}"] if sweeps else []
            sys.argv[1:] = [*sweep, *arguments]
            if sweeps:  # Every point is checked before the first is run.
                _launch(schema, None)
            _launch(schema, job)
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else "").partition("\n")[0]
        raise InputError(f"{str(error).splitlines()[0].rstrip('.')}{cause and ': '}{cause}.") from error


def _launch(schema: type, job: Callable[[Any], object] | None) -> None:
    """A job that fails does not stop the rest of its sweep. With no `job`, the settings are only checked."""
    failures: list[str] = []

    def task(config: DictConfig) -> None:
        context, prefix = HydraConfig.get(), ""
        try:
            settings: Any = OmegaConf.to_object(config)
            if context.mode == RunMode.MULTIRUN:
                prefix = f"Job {context.job.num}: "
                settings.out = settings.out and str(Path(settings.out, str(context.job.num)))
                if job:
                    print(prefix + " ".join(context.overrides.task), flush=True)
            settings.check()
            if job:
                job(settings)
        except (InputError, OSError) as error:
            failures.append(f"{prefix}{error}")

    hydra.main(str(shipped("conf")), "train" if "method" in groups_of(schema) else "plain", "1.3")(task)()
    if failures:
        raise InputError("\n".join(failures))
