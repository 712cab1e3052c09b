"""From a command's arguments to its checked settings, through Hydra. Nothing below this module knows of Hydra."""

import os
import re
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
GROUPS: dict[type, tuple[str, ...]] = {RunSettings: ("scene", "sensor", "method"), SimulateSettings: ("scene",)}
HIDDEN = ("data.scene", "method.name", "method.lacks", "method.delays")  # Only a group's file sets these.


def main(schema: type, job: Callable[[Any], object]) -> None:
    """Run `job` on the arguments' settings, once for each point of a sweep. Bad input ends in one message."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, where it would print them with advice of its own.
    ConfigStore.instance().store("schema", schema)
    sweeps = any(flag in sys.argv for flag in SWEEP_FLAGS)
    try:
        flags = [argument for argument in sys.argv[1:] if argument not in SWEEP_FLAGS]
        if {"-h", "--help"} & set(flags):
            return print(_help(schema))
        settings = [_for_hydra(argument, schema, sweeps) for argument in flags if re.match(r"[^-].*=", argument)]
        flags = [argument for argument in flags if not re.match(r"[^-].*=", argument)]
        if flags and not flags[0].startswith("-"):
            raise InputError(f"Settings are written NAME=VALUE, and {flags[0]!r} is not. Quote a path that has spaces.")
        with TemporaryDirectory() as scratch:
            sweep = ["--multirun", f"hydra.sweep.dir={_quoted(scratch)}"] if sweeps else []
            sys.argv[1:] = [*sweep, *settings, *flags]
            if sweeps:  # Every point is checked before the first is run.
                _launch(schema, None)
            _launch(schema, job)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else "").partition("\n")[0]
        sys.exit(f"Error: {str(error).splitlines()[0].rstrip('.')}{cause and ': '}{cause}.")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)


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

    hydra.main(str(shipped("conf")), "train" if schema is RunSettings else "plain", "1.3")(task)()
    if failures:
        raise InputError("\n".join(failures))


def _defaults(schema: type) -> dict[str, Any]:
    return {name: value for name, value in flatten(asdict(schema())).items() if name not in HIDDEN}


def _options(group: str) -> list[str]:
    return sorted(file.stem for file in (shipped("conf") / group).glob("*.yaml"))


def _help(schema: type) -> str:
    groups = [f"{'+' * (group == 'scene')}{group}={'|'.join(_options(group))}" for group in GROUPS.get(schema, ())]
    settings = [f"{name}={'' if value is None else str(value).lower()}" for name, value in _defaults(schema).items()]
    heading = f"{sys.modules['__main__'].__doc__}\n\nSettings and their defaults, with times in seconds:"
    return "\n  ".join([heading, *groups, *settings])


def _for_hydra(argument: str, schema: type, sweeps: bool) -> str:
    """A setting as Hydra must be given it to mean what the user typed."""
    key, _, value = argument.partition("=")
    name, groups, known = key.lstrip("+"), GROUPS.get(schema, ()), _defaults(schema)
    if name.startswith(("hydra.", "hydra/")):
        return argument
    if name not in (*known, *groups):
        close = [other for other in known if other.endswith(f".{name}")] or get_close_matches(name, [*known, *groups])
        advice = f"Did you mean {' or '.join(close)}?" if close else "--help lists them."
        raise InputError(f"There is no setting {name}. {advice}")
    if "," in value and not (sweeps or name in PATHS):
        raise InputError(f"{argument} has a comma. Write decimals with a point; to sweep over values, add --multirun.")
    if name in groups:
        if unknown := [choice for choice in value.split(",") if choice not in _options(name)]:
            raise InputError(f"There is no {name} {unknown[0]!r}. Choose from: {', '.join(_options(name))}.")
        name = name if name != "scene" else "+scene" if schema is RunSettings else "data.scene"
    elif name in ("sensor.tau", "sensor.readout"):
        value = value.replace("estimate", "null")
    elif name in PATHS and not value:
        raise InputError(f"{name}= names no path.")
    elif name in PATHS and value != "null" and not (value[0] == value[-1] and value[0] in "'\""):
        paths = value.split(",") if sweeps and name != "out" and not Path(value).exists() else [value]
        value = ",".join(_quoted(os.path.expanduser(path)) for path in paths)  # noqa: PTH111 (Path's raises on ~name)
    return f"{name}={value}"


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
