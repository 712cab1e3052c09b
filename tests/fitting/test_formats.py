"""Run folders that were written by each release still open. Never write these again: add one for a new format."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import CHECKPOINT, FORMAT, load_model, read_checkpoint

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_run_restores_the_frame_that_it_did(version):
    model = load_model(STORED / f"format_{version}", torch.device("cpu"))
    before = cv2.imread(str(STORED / f"format_{version}/frame_7.png"), cv2.IMREAD_UNCHANGED)
    assert np.abs(model.restore(7, model.lens) - before.astype(float)).max() <= 1


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    torch.save(read_checkpoint(STORED / "format_1") | {"format": FORMAT + 1}, tmp_path / CHECKPOINT)
    with pytest.raises(InputError, match="Upgrade"):
        read_checkpoint(tmp_path)
