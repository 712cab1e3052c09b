import json
import shutil
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from splat_thermal.quality.perceptual import load_perceptual

TRUTH = "fast_indoor/pseudo_ground_truth_adk_right.h5"


@pytest.fixture
def evaluate(command, small_run):
    def run(*arguments, folder=small_run):
        error = command("evaluate", f"run={folder}", "lpips=off", "out=scores", "overwrite=true", *arguments)
        return error or json.loads(Path("scores/evaluation.json").read_text())

    return run


def test_scores_are_those_of_the_restored_files_and_of_train(command, evaluate, small_root, small_run):
    scores = evaluate()
    assert command("restore", f"run={small_run}", "out=frames", "lens=undistorted") is None
    with h5py.File(small_root / TRUTH, locking=False) as file:
        stamps, truths = file["image_rendered/timestamps"][:], file["image_rendered/images"][:].astype(float)
    restored = np.array([cv2.imread(f"frames/{stamp}.png", cv2.IMREAD_UNCHANGED) for stamp in stamps], float)
    ours, theirs = (np.round((x.clip(22884, 23486) - 22884) * (255 / 602)).astype(np.uint8) for x in (restored, truths))
    assert scores["psnr"] == pytest.approx(np.mean(10 * np.log10(600**2 / np.square(restored - truths).mean((1, 2)))))
    assert scores["ssim"] == pytest.approx(np.mean(list(map(structural_similarity, ours, theirs, strict=True))))
    assert (scores["kind"], scores["simulated"], scores["frames"], scores["peak"]) == ("truth", True, 16, 600)
    assert scores["psnr"] == json.loads((small_run / "metrics.json").read_text())["truth"]["psnr"]

    named = evaluate("references=frames", "lens=undistorted", "every=10", "margin=5")
    assert named["each_frame"]["stamp_ns"] == sorted(int(file.stem) for file in Path("frames").glob("*.png"))[5:-5:10]
    assert named["psnr"] > 100
    for number, file in enumerate(sorted(Path("frames").glob("*.png"))):
        file.rename(f"frames/f{number}.png")
    assert evaluate("references=frames", "lens=undistorted", "every=20")["psnr"] > 100
    Path("frames/f3.png").unlink()
    assert "one for each" in evaluate("references=frames")


def test_the_other_scores_come_without_the_weights_and_replace_no_others(command, small_run, monkeypatch, capsys):
    def refuse(*_, **__):
        raise OSError("no route")

    monkeypatch.setenv("TORCH_HOME", "hub")
    monkeypatch.setattr("torch.hub.download_url_to_file", refuse)
    shutil.copytree(small_run, "run")
    assert command("evaluate", "run=run", "every=8") is None
    load_perceptual.cache_clear()
    said = capsys.readouterr().out
    assert all(part in said for part in ("PSNR", "SSIM", "no LPIPS (AlexNet)", "no route", "simulated", "2 frames"))
    assert command("evaluate", "run=run", "every=16", "lpips=off") is None
    assert len(list(Path("run").glob("evaluation*.json"))) == 2
    assert command("evaluate", "run=run", "every=16", "lpips=off", "out=scores") is None
    assert "overwrite=true" in command("evaluate", "run=run", "lpips=off", "out=scores")


def test_with_no_references_held_out_frames_are_scored_and_called_so(command, evaluate, small_root):
    shutil.copytree(small_root, "data", ignore=shutil.ignore_patterns("slow_*", Path(TRUTH).name))
    arguments = "+scene=indoor_fast", "data.root=data", "data.scale=0.5", "data.holdout=20", "train.steps=2", "out=run"
    assert command("train", *arguments, "refine.time_offset=false") is None
    scores = evaluate(folder="run")
    assert (scores["kind"], scores["frames"]) == ("held_out", 2)
    assert "through the sensor model" in scores["against"]
    assert "slow sequence" in evaluate("against=pseudo", folder="run")


def test_pseudo_ground_truth_is_close_to_the_truth_and_alone_has_the_rule_of_nearness(evaluate, monkeypatch):
    monkeypatch.setattr("splat_thermal.quality.references.NEAR", {"fast": (0.15, 9), "medium": (0, 0)})
    near = evaluate("against=pseudo", "slow_steps=40", "every=3")
    assert near["kind"] == "pseudo"
    assert 0 < near["frames"] < 58 // 3
    assert near["psnr"] > 21
    assert 0 < evaluate("near=true")["frames"] < 16


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lpips=squeeze", "alex, vgg, off"),
        ("counts=[5,1]", "lower first"),
        ("lens=undistorted", "references="),
        ("against=held_out", "data.holdout"),
        ("references=nowhere", "nowhere"),
        ("data.board=nowhere.yaml", "nowhere.yaml"),
        ("margin=8", "No frame"),
    ],
)
def test_bad_input_is_named(evaluate, arguments, cause):
    assert cause in evaluate(*arguments.split())
