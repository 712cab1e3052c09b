"""Formats that must be converted first, and how."""

from pathlib import Path

from PIL import Image
from PIL.ExifTags import Base

from splat_thermal.errors import InputError

_TO_TIFF = "16-bit or float TIFFs"
_FLIR = f"a FLIR sequence. Export it as {_TO_TIFF} with FLIR's Research Studio, or split it with the flirpy package"
_BY_SUFFIX = {
    **dict.fromkeys((".seq", ".csq", ".fff", ".ats", ".sfmov"), _FLIR),
    **dict.fromkeys((".tmc", ".tfc"), f"a TeAx recording. Export it as {_TO_TIFF} with TeAx's ThermoViewer"),
    ".ravi": f"an Optris recording. Export it as {_TO_TIFF} with Optris's PIX Connect",
    ".is2": f"a Fluke image. Export its temperatures with Fluke's SmartView, and save them as {_TO_TIFF}",
    ".irb": f"an InfraTec recording. Export its temperatures with InfraTec's IRBIS, and save them as {_TO_TIFF}",
    ".bmt": f"a Testo image. Export its temperatures with Testo's IRSoft, and save them as {_TO_TIFF}",
    ".active": "a bag whose recording did not end. Mend it with `rosbag reindex` and `rosbag fix`",
    ".raw": "bare pixels, which do not say their size. Load them with numpy.fromfile, and save them as a .npy file",
}


def refuse_by_name(path: Path) -> None:
    if advice := _BY_SUFFIX.get(path.suffix.lower()):
        raise InputError(f"{path} is {advice}.")


def refuse_by_maker(image: Image.Image, path: Path) -> None:
    """DJI keeps the sensor's counts in APP3 segments, and the way to temperatures to itself."""
    raw = any(name == "APP3" for name, _ in getattr(image, "applist", []))
    if raw and str(image.getexif().get(Base.Make, "")).upper().startswith("DJI"):
        raise InputError(
            f"{path} is a DJI R-JPEG, whose temperatures only DJI's Thermal SDK can read. Convert each with "
            "`dji_irp -s IN.JPG -a measure --measurefmt float32 -o OUT.raw`, save those floats as a TIFF, copy the "
            "time and GPS with `exiftool -tagsFromFile IN.JPG OUT.tiff`, and add data.unit=celsius."
        )
