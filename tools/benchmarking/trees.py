"""A version of the package, and timed processes that run it."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from splat_thermal.storage import digest

TOOLS = Path(__file__).absolute().parents[1]
# What command_line/launching.py does for Hydra, which a commit from before Python 3.14 lacks.
HYDRA_MEND = "import argparse; argparse.ArgumentParser._check_help = lambda *_: None"


@dataclass(frozen=True)
class Tree:
    root: Path
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return sorted([*self.root.glob("splat_thermal/**/*.py"), *self.root.glob("conf/**/*.yaml")])

    @cached_property
    def identity(self) -> str:
        return digest(*(file.read_bytes() for file in self.files))

    def using(self, **environment: object) -> Tree:
        return replace(self, environment=self.environment | {name: str(value) for name, value in environment.items()})

    def python(self, *arguments: str, until: str | None = None) -> tuple[float, str]:
        """Its wall time and its output. A server is timed `until` a line that begins so, and is then stopped."""
        environment = os.environ | self.environment | {"PYTHONPATH": f"{self.root}{os.pathsep}{TOOLS}"}
        command, lines, began = [sys.executable, "-P", *arguments], [], time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout or ():
                lines.append(line)
                if until and line.startswith(until):
                    process.kill()
                    return time.perf_counter() - began, "".join(lines)
        if process.returncode or until:
            raise RuntimeError(f"{shlex.join(command)} failed in {self.root}:\n{''.join(lines)[-3000:]}")
        return time.perf_counter() - began, "".join(lines)

    def command(self, verb: str, *settings: str, until: str | None = None) -> float:
        return self.python("-m", f"splat_thermal.{verb}", *settings, until=until)[0]

    def probe(self, name: str, **keywords: object) -> Any:
        output = self.python("-m", "benchmarking.probes", name, json.dumps(keywords))[1]
        return json.loads(output.rpartition("\nResult: ")[2].partition("\n")[0])


def archived(commit: str, folder: Path) -> Path:
    """`folder`, which holds that commit's files."""
    if not folder.exists():
        files = subprocess.run(["git", "archive", commit], cwd=TOOLS.parent, stdout=subprocess.PIPE, check=True).stdout
        (partial := folder.with_name("partial")).mkdir(exist_ok=True)
        subprocess.run(["tar", "-x"], cwd=partial, input=files, check=True)
        partial.rename(folder)
    (folder / "sitecustomize.py").write_text(HYDRA_MEND)
    return folder
