"""YAML, JSON and XML files as nested dictionaries and lists, and the numbers and transforms in them."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from splat_thermal.capture.text import MOST_MEGABYTES, read_text
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import inverse

MOST_YAML_MEGABYTES = 2


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, and passes over tags such as `!!opencv-matrix`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if len(mapping := super().construct_mapping(node, deep)) < len(node.value):
            raise ValueError(f"a name stands twice in the entry at line {node.start_mark.line + 1}")
        return mapping


def read_document(path: Path, what: str) -> dict[str, Any]:
    """Empty if the file holds no named entries."""
    is_json = path.suffix.lower() == ".json"
    text = read_text(path, what, MOST_MEGABYTES if is_json else MOST_YAML_MEGABYTES)
    if is_json:
        document = json.loads(text)
    elif text.lstrip().startswith("<"):
        document = _unpacked(ElementTree.fromstring(text.lstrip()))
    else:  # OpenCV opens its files with a directive that is not valid YAML, and `rostopic echo` prints many documents.
        document = next(yaml.load_all(text.expandtabs(2).replace("%YAML:1.0", "#", 1), _Loader), None)
    return document if isinstance(document, dict) else {}


def _unpacked(element: ElementTree.Element) -> Any:
    return {child.tag: _unpacked(child) for child in element} or (element.text or "").strip()


def numbers(value: Any) -> list[float]:
    """Those of a list, of a list of rows, or of a matrix with `data` as OpenCV and ROS write it."""
    value = value["data"] if isinstance(value, dict) else value
    rows = (value.split() or [""]) if isinstance(value, str) else value
    cells = (cell for row in rows for cell in (row if isinstance(row, list) else [row]))
    return [float(re.sub(r"\.(?=nan|inf)", "", cell, flags=re.I) if isinstance(cell, str) else cell) for cell in cells]


def is_rigid(matrix: np.ndarray) -> bool:
    return bool(
        matrix.shape == (4, 4)
        and (np.abs(matrix) < 1e12).all()
        and np.allclose((inverse(matrix) @ matrix)[:3, :3], np.eye(3), atol=0.01)
        and np.allclose(matrix[3], [0, 0, 0, 1])  # A transposed matrix has its translation here.
        and np.linalg.det(matrix) > 0
    )


def mounting(value: Any, where: str) -> np.ndarray:
    if len(cells := numbers(value)) != 16 or not is_rigid(matrix := np.reshape(cells, (4, 4))):
        raise InputError(f"The mounting of {where} is not a 4x4 rigid transform.")
    return matrix
