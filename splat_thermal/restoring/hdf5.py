"""Restored frames in the layout of the TRNeRF dataset's files."""

from pathlib import Path

import h5py
import numpy as np

from splat_thermal.restoring.reel import Picture, Reel
from splat_thermal.storage import new_hdf5


def write_h5(reel: Reel, path: Path) -> None:
    with new_hdf5(path) as file:
        file.attrs.update(description=reel.description, camchain=reel.camchain)

        def stack(group: str, dtype: np.dtype) -> h5py.Dataset:
            file[f"{group}/timestamps"] = reel.stamps_ns
            return file.create_dataset(f"{group}/images", (len(reel), reel.lens.height, reel.lens.width), dtype)

        images = stack("image_raw", reel.stored(np.zeros(1)).dtype)
        images.attrs.update({"unit": reel.unit} if reel.unit else {})
        depths = stack("depth", np.dtype(np.float32)) if reel.settings.depth else None

        def write(picture: Picture) -> None:
            images[picture.index] = reel.stored(picture.counts)
            if depths is not None:
                depths[picture.index] = picture.depth

        reel.play(write)
