"""Measures how fast splat_thermal is, beside its rivals and beside an earlier commit. docs/speed.md has the method.

Each SETTINGS is one argument that holds train's settings, such as "+scene=indoor_fast data.root=RIG". It may also hold
evaluate's, to name the references.
"""

import argparse
import sys
import traceback
from pathlib import Path

from benchmarking.bench import Bench
from benchmarking.parts import commands, costs, quality
from benchmarking.report import Report
from joblib import cpu_count

PARTS = {
    "prepare": commands.prepare,
    "answers": commands.answers,
    "steps": costs.steps,
    "modules": costs.modules,
    "threads": costs.threads,
    "restore": costs.restore,
    "memory": costs.memory,
    "race": quality.race,
    "score": quality.to_score,
    "commands": commands.cold_starts,
    "compile": commands.compiling,
    "rivals": quality.rivals,
    "defaults": quality.defaults,
    "long": quality.long_clip,
}
LISTS = {  # Options that take several values, with their defaults.
    "scenes": (["+scene=indoor_fast", "+scene=outdoor_fast"], "SETTINGS", "the recordings, which need references"),
    "slow": (["+scene=indoor_slow", "+scene=outdoor_slow"], "SETTINGS", "slow sequences, for a step's cost"),
    "rivals": (["blend"], "METHOD", "today's methods that race thermal"),
    "guess": ([], "NAME=STEPS,STEPS", "a first trial for each scene, of a method, `baseline` (its thermal) or `long`"),
}
VALUES = {
    "small": ("+scene=indoor_medium simulation.width=128 simulation.seconds=0.5", "the commands' small input"),
    "large": ("+scene=outdoor_medium simulation.width=640", "their large input"),
    "long": ("+scene=indoor_medium simulation.width=640 simulation.seconds=100.98", "the long clip"),
    "baseline": ("aebb842", "the commit to compare with"),
    "device": ("auto", "auto, cpu, cuda or cuda:N"),
    "threads": (cpu_count(), "of every process"),
    "blend-steps": (3000, "of the baseline's blend, whose score is raced to"),
    "trials": (3, "the most fits that a search may add to its first"),
    "patience": (10.0, "a rival is given up once it has taken this many times as long as thermal"),
    "repeats": (60, "steps or frames that are timed, and the steps of the commands' fits"),
    "gaussians": (1_000_000, "of the fit whose memory is measured"),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("out", type=Path, help="the folder for the tables and the runs. What it holds is reused")
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="by default all, but `long` only on a GPU")
    for name, (values, shape, words) in LISTS.items():
        parser.add_argument(f"--{name}", nargs="*", default=values, metavar=shape, help=words)
    parser.add_argument("--scores", nargs="*", type=float, default=[40.0], help="dB to reach, for the first scenes")
    for name, (value, words) in VALUES.items():
        parser.add_argument(f"--{name}", type=type(value), default=value, help=words)
    return parser.parse_args()


def main() -> None:
    """A part that fails does not stop the rest."""
    bench, failed = Bench(options := parse()), []
    report = Report(bench.out / "report.md", bench.conditions)
    for name in options.parts or [name for name in PARTS if name != "long" or bench.device != "cpu"]:
        try:
            report.add(str(PARTS[name].__doc__), PARTS[name](bench))
        except Exception:
            traceback.print_exc()
            failed.append(name)
    sys.exit(f"These parts failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
