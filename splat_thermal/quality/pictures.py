"""Frames and plots as PNG data URLs."""

from base64 import b64encode
from io import BytesIO

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from splat_thermal.quality.colours import Palette


def _url(png: bytes) -> str:
    return f"data:image/png;base64,{b64encode(png).decode()}"


def grey(counts: np.ndarray, black: float, white: float) -> np.ndarray:
    return ((counts - float(black)) * (255 / (white - black))).round().clip(0, 255).astype(np.uint8)


def picture(counts: np.ndarray, black: float, white: float) -> str:
    return _url(cv2.imencode(".png", grey(counts, black, white))[1].tobytes())


def rgb_url(image: np.ndarray) -> str:
    return _url(cv2.imencode(".png", image[..., ::-1])[1].tobytes())


def colour_bar(palette: Palette) -> str:
    return rgb_url(palette.bar(900, 28))


def new_axes(xlabel: str, ylabel: str) -> Axes:
    axes = Figure(figsize=(5, 3.6), dpi=130, layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def plot_url(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer := BytesIO(), format="png", metadata={"Software": None})
    return _url(buffer.getvalue())


def pattern_plot(pattern: np.ndarray, unit: str) -> str:
    axes, limit = new_axes("column", "row"), max(np.percentile(np.abs(pattern), 99.5), 1e-6)
    axes.figure.colorbar(axes.imshow(pattern, cmap="RdBu_r", vmin=-limit, vmax=limit), label=unit, shrink=0.8)
    return plot_url(axes)


def path_plot(positions: np.ndarray, seconds: np.ndarray) -> str:
    """Seen along the world axis that it moves least in."""
    across, up = sorted(np.ptp(positions, axis=0).argsort()[1:])
    axes = new_axes("xyz"[across], "xyz"[up])
    axes.set_aspect("equal", adjustable="datalim")
    axes.figure.colorbar(axes.scatter(positions[:, across], positions[:, up], 6, seconds), label="seconds")
    return plot_url(axes)


def level_plot(seconds: np.ndarray, levels: np.ndarray, spread: float, unit: str) -> str:
    axes = new_axes("seconds", f"level ({unit})")
    axes.plot(seconds, (levels[0] - levels[0].mean()) * spread, ".-", markersize=3, linewidth=0.8)
    if levels[1].any():
        twin = axes.twinx()
        twin.plot(seconds, (1 + levels[1]) / (1 + levels[1].mean()), color="C1", linewidth=0.8)
        twin.set_ylabel("gain", color="C1")
    return plot_url(axes)


def error_plot(errors: np.ndarray, unit: str) -> str:
    """Means over stretches of steps, since each step has a frame of its own."""
    axes = new_axes("step", f"mean absolute error ({unit})")
    stretches = np.array_split(np.stack([np.arange(len(errors)) + 1, errors], 1), max(min(len(errors), 150), 1))
    if len(errors):
        axes.plot(*np.array([stretch.mean(0) for stretch in stretches]).T)
    axes.set_ylim(bottom=0)
    return plot_url(axes)
