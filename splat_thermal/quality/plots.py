"""The plots of comparisons and sweeps."""

import textwrap
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.ticker import FuncFormatter

from splat_thermal.quality.pictures import new_axes, plot_url

MARKERS = "osD^v<>"


@rc_context({"text.parse_math": False})  # Labels are the user's own text.
def line_plot(lines: dict[str, Sequence[tuple[float | str, float]]], across: str, up: str, log: bool = False) -> str:
    """A PNG data URL. A line whose only point lies at no time is drawn as a level."""
    axes, handles = new_axes(across, up), []
    for number, points in enumerate(lines.values()):
        x, y = zip(*points, strict=True)
        if log and not any(x):
            handles.append(axes.axhline(y[-1], color=f"C{number}", linestyle="--", linewidth=1))
        else:
            style = "" if isinstance(x[0], str) else "-"
            handles += axes.plot(x, y, color=f"C{number}", marker=MARKERS[number % 7], markersize=4, linestyle=style)
    if log and any(x for points in lines.values() for x, _ in points):
        axes.set_xscale("log")
        axes.set_xticks([], minor=True)
        low, high = axes.get_xlim()
        ticks = (step * 10.0**power for power in range(-3, 7) for step in (1, 2, 5))
        axes.set_xticks([tick for tick in ticks if low <= tick <= high])
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    elif not isinstance(x[0], str):
        axes.locator_params("x", nbins=6)
    axes.grid(alpha=0.25)
    if any(lines):
        labels = [" " + textwrap.shorten(label, 32, placeholder="…") for label in lines]  # A leading _ would hide one.
        axes.figure.legend(handles, labels, loc="outside lower center", ncols=2, fontsize=8, frameon=False)
        axes.figure.set_figheight(3.4 + 0.09 * len(labels))  # type: ignore[union-attr]
    return plot_url(axes)
