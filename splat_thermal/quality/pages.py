"""The page of a comparison or a sweep. It needs no other file."""

from dataclasses import dataclass, field

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import colormaps
from scipy.ndimage import sobel, uniform_filter

from splat_thermal.quality.pictures import picture
from splat_thermal.quality.tables import Table

TEMPLATES = Environment(loader=PackageLoader("splat_thermal.quality", "."), autoescape=True, undefined=StrictUndefined)
CROP = 0.35  # Of a frame's sides.
WORST_ERROR = 0.1  # Of the range from black to white: where the error maps end.


@dataclass(frozen=True)
class Gallery:
    caption: str
    pictures: list[tuple[str, str]]  # Labels and data URLs.


@dataclass(frozen=True)
class Section:
    title: str
    plot: str | None
    caption: str
    galleries: list[Gallery] = field(default_factory=list)


def format_page(title: str, lead: str, table: Table, sections: list[Section]) -> str:
    return TEMPLATES.get_template("pages.html").render(title=title, lead=lead, table=table, sections=sections)


def galleries(
    name: str, views: dict[str, tuple[np.ndarray, np.ndarray]], counts: tuple[float, float], reference: str | None
) -> list[Gallery]:
    """The same crop of each method's image of a frame, and its errors. `views` holds images with their references.

    The crop is where the reference has the most detail, so that no method has a say in it.
    """
    first = next(iter(views.values()))[1].astype(np.float32)
    sides = (np.array(first.shape) * CROP).astype(int)
    detail = uniform_filter(
        np.hypot(sobel(first.clip(*counts), 0), sobel(first.clip(*counts), 1)), sides, mode="constant"
    )
    corner = (np.divide(np.unravel_index(detail.argmax(), detail.shape), detail.shape) - CROP / 2).clip(0, 1 - CROP)

    def crop(image: np.ndarray) -> str:
        (top, left), (bottom, right) = (np.array([corner, corner + CROP]) * image.shape).astype(int)
        return picture(image[top:bottom, left:right], *counts)

    crops = [(reference or "as recorded", crop(first)), *((label, crop(image)) for label, (image, _) in views.items())]
    limit = WORST_ERROR * (counts[1] - counts[0])
    colours = colormaps["RdBu_r"]
    errors = [
        (label, picture(colours((image - truth) / (2 * limit) + 0.5)[..., 2::-1], 0, 1))
        for label, (image, truth) in views.items()
    ]
    found = [
        Gallery(
            f"{name}: the same crop from each, with black at {counts[0]:g} and white at {counts[1]:g} counts", crops
        ),
        Gallery(
            f"{name}: errors over the whole frame, from {limit:.0f} counts too cold (blue) to as many too warm (red)",
            errors,
        ),
    ]
    return found if reference else found[:1]
