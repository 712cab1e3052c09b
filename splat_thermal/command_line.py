"""From a command's arguments to its checked settings, through Hydra. Nothing below this module knows of Hydra."""

import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from splat_thermal.errors import InputError
from splat_thermal.settings import PATHS, RunSettings, SimulateSettings, flatten
from splat_thermal.storage import shipped

SWEEP_FLAGS = ("-m", "--multirun")


def main(schema: type, job: Callable[[Any], object]) -> None:
    """Run `job` on the arguments' settings, once for each point of a sweep. Bad input ends in one message."""

    def task(config: DictConfig) -> None:
        settings: Any = OmegaConf.to_object(config)
        context = HydraConfig.get()
        if context.mode == RunMode.MULTIRUN:
            print(f"Job {context.job.num}: {' '.join(context.overrides.task)}", flush=True)
            settings.out = settings.out and str(Path(settings.out, str(context.job.num)))
        settings.check()
        job(settings)

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, where it would print them with advice of its own.
    ConfigStore.instance().store("schema", schema)
    try:
        with TemporaryDirectory() as scratch:
            typed = sys.argv[1:]
            sweeps = any(flag in typed for flag in SWEEP_FLAGS)
            typed = [argument for argument in typed if argument not in SWEEP_FLAGS]
            flags = next((at for at, argument in enumerate(typed) if argument.startswith("-")), len(typed))
            arguments = [_for_hydra(argument, schema, sweeps) for argument in typed[:flags]] + typed[flags:]
            sys.argv[1:] = ["--multirun", f"hydra.sweep.dir={_quoted(scratch)}", *arguments] if sweeps else arguments
            hydra.main(str(shipped("conf")), "train" if schema is RunSettings else "plain", "1.3")(task)()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else "").partition("\n")[0]
        sys.exit(f"Error: {str(error).splitlines()[0].rstrip('.')}{cause and ': '}{cause}.")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)


def _for_hydra(argument: str, schema: type, sweeps: bool) -> str:
    """An argument as Hydra must be given it to mean what the user typed."""
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if name.startswith(("hydra.", "hydra/")):
        return argument
    if not equals:
        raise InputError(f"Settings are written NAME=VALUE, and {argument!r} is not. Quote a path that has spaces.")
    if name in (
        ("scene", "sensor", "method") if schema is RunSettings else ("scene",) if schema is SimulateSettings else ()
    ):
        options = sorted(file.stem for file in (shipped("conf") / name).glob("*.yaml"))
        for choice in value.split(","):
            if choice not in options:
                raise InputError(f"There is no {name} {choice!r}. Choose from: {', '.join(options)}.")
        if name == "scene":
            return f"+scene={value}" if schema is RunSettings else f"data.scene={value}"
        return f"{name}={value}"
    if name not in (known := flatten(asdict(schema()))):
        close = get_close_matches(name, known, 3) or [other for other in known if other.endswith(f".{name}")]
        raise InputError(
            f"There is no setting {name}. " + (f"Did you mean {' or '.join(close)}?" if close else "--help lists them.")
        )
    if "," in value and not (sweeps or name in PATHS or value.startswith("[")):
        raise InputError(f"{argument} has a comma. Write decimals with a point; to sweep over values, add --multirun.")
    if name in ("sensor.tau", "sensor.readout"):
        value = value.replace("estimate", "null")
    if name in PATHS and not value:
        raise InputError(f"{name}= names no path.")
    if name in PATHS and value != "null" and not (value[0] == value[-1] and value[0] in "'\""):
        paths = value.split(",") if sweeps and name != "out" and not Path(value).exists() else [value]
        value = ",".join(_quoted(os.path.expanduser(path)) for path in paths)  # noqa: PTH111 (it leaves ~name alone)
    return f"{name}={value}"


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
