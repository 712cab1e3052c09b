"""What a step and a restored frame cost, on a scene that has been fitted."""

from collections.abc import Iterator
from typing import Any

from benchmarking.bench import Bench
from benchmarking.scenes import Scene
from splat_thermal.command_line.launching import THREADS
from splat_thermal.quality.tables import Number, Row

METHODS = ["thermal", "splat", "gsotm", "blend"]
SMALLEST_SHARE = 0.02
WIDTH = 640


def _stepped(bench: Bench, scene: Scene) -> dict[str, Any]:
    run, methods = bench.first_run(bench.today, scene), METHODS[: 2 if scene in bench.slow else None]
    return bench.probe(bench.today, "steps", run=run, methods=methods, repeats=bench.options.repeats, profiled=True)


def steps(bench: Bench) -> Iterator[Row]:
    """A step, in milliseconds."""
    for scene in bench.scenes + bench.slow:
        found, unit = _stepped(bench, scene), bench.goal("splat", "bare gsplat")
        yield {
            "Scene": scene.label,
            "Gaussians": f"{found['gaussians']:,}",
            **{name: Number(1000 * seconds, 1) for name, seconds in found["seconds"].items()},
            f"thermal / {unit}": Number(found["seconds"]["thermal"] / found["seconds"][unit], 2),
            "Goal": bench.goal("1.2", "1.1") if scene in bench.slow else bench.goal("2", "1.2"),
        }


def modules(bench: Bench) -> Iterator[Row]:
    """A thermal step by module, in milliseconds."""
    found = {scene.label: _stepped(bench, scene) for scene in bench.scenes + bench.slow}
    most = {name: max(f["shares"].get(name, 0) for f in found.values()) for e in found.values() for name in e["shares"]}
    named = sorted((name for name in most if most[name] >= SMALLEST_SHARE), key=lambda name: -most[name])
    for title, names in [*((name, [name]) for name in named), ("The rest", list(most.keys() - named))]:
        row: Row = {"Module": title}
        for label, own in found.items():
            row[label] = Number(1000 * own["seconds"]["thermal"] * sum(own["shares"].get(n, 0) for n in names), 1)
        yield row


def threads(bench: Bench) -> Iterator[Row]:
    """A thermal step by the number of threads, with the error that the same steps leave."""
    for scene in bench.scenes:
        run, seconds = bench.first_run(bench.today, scene), {}
        for count in sorted({1, 2, 3 if scene is bench.scenes[0] else 2, bench.options.threads}):
            tree = bench.today.using(**dict.fromkeys(THREADS, count))
            found = bench.probe(tree, "steps", run=run, methods=["thermal"], repeats=bench.options.repeats)
            seconds[count] = found["seconds"]["thermal"]
            yield {
                "Scene": scene.label,
                "Threads": Number(count),
                "Milliseconds": Number(1000 * seconds[count], 1),
                "Speed": f"{seconds[1] / seconds[count]:.2f}x",
                "Goal": bench.goal("1.8x", "") * (count == 2),
                "Error in counts": Number(found["error"], 3),
            }


def restore(bench: Bench) -> Iterator[Row]:
    """Frames restored in a second, before encoding."""
    for scene in bench.scenes:
        runs = [(tree, bench.first_run(tree, scene)) for tree in (bench.today, bench.baseline)]
        repeats = bench.options.repeats
        now, before = (bench.probe(tree, "restoring", run=run, width=WIDTH, repeats=repeats) for tree, run in runs)
        yield {
            "Scene": scene.label,
            "Size": f"{WIDTH}x{now['height']}",
            "Today": f"{now['rate']:.1f}, from {now['gaussians']:,} Gaussians",
            "Baseline": f"{before['rate']:.1f}, from {before['gaussians']:,}",
            "Speed": f"{now['rate'] / before['rate']:.2f}x",
            "Goal": bench.goal("3x", "600 a second"),
        }


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory of train."""
    scene = bench.scenes[0]
    found = bench.probe(bench.today, "crowded", run=bench.first_run(bench.today, scene), count=bench.options.gaussians)
    peak, goal = f"{found['bytes'] / 1e9:.2f} GB", bench.goal("under 4 GB for a million", "")
    yield {"Scene": scene.label, "Gaussians": f"{found['gaussians']:,}", "Resident": peak, "Goal": goal}
