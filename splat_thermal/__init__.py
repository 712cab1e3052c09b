"""Sharp scenes and frames from moving thermal cameras.

Each name here is imported when it is first used, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splat_thermal.api.degrading import degrade
    from splat_thermal.api.recording import Recording, open_capture
    from splat_thermal.api.run import Run, fit, load_run
    from splat_thermal.api.sensor import SensorModel
    from splat_thermal.errors import InputError
    from splat_thermal.geometry.lens import Lens
    from splat_thermal.geometry.poses import Poses
    from splat_thermal.settings.run import SensorSettings

__all__ = [
    "InputError",
    "Lens",
    "Poses",
    "Recording",
    "Run",
    "SensorModel",
    "SensorSettings",
    "degrade",
    "fit",
    "load_run",
    "open_capture",
]
_MODULES = {
    "InputError": "errors",
    "Lens": "geometry.lens",
    "Poses": "geometry.poses",
    "Recording": "api.recording",
    "Run": "api.run",
    "SensorModel": "api.sensor",
    "SensorSettings": "settings.run",
    "degrade": "api.degrading",
    "fit": "api.run",
    "load_run": "api.run",
    "open_capture": "api.recording",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
