import os
import shutil
import sys
import time
from pathlib import Path
from types import ModuleType

import pytest
import torch
from torch.utils import cpp_extension

from splat_thermal.errors import InputError
from splat_thermal.raster import toolkit
from splat_thermal.raster.backends import choose_device


@pytest.fixture(autouse=True)
def builds(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))


def pretend(monkeypatch, gpus, kernels=None):
    """`kernels` is what gsplat's loader ends with, or the error that it raises."""

    def load(name):
        if name != "_C":
            raise AttributeError(name)
        if isinstance(kernels, Exception):
            raise kernels
        return kernels

    loader = ModuleType("gsplat.cuda._backend")
    loader.__getattr__ = load
    monkeypatch.setitem(sys.modules, loader.__name__, loader)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)


@pytest.mark.parametrize(
    ("name", "gpus", "chosen"), [("auto", 0, "cpu"), ("auto", 1, "cuda"), ("cpu", 1, "cpu"), ("cuda:1", 2, "cuda:1")]
)
def test_the_best_device_at_hand_is_chosen(monkeypatch, name, gpus, chosen):
    pretend(monkeypatch, gpus, kernels=object())
    assert choose_device(name) == torch.device(chosen)


@pytest.mark.parametrize(
    ("name", "gpus", "kernels", "message"),
    [
        ("auto", 1, None, r"needs nvcc.*pip install '.\[cuda]'.*device=cpu"),
        ("cuda", 1, RuntimeError("unsupported GNU version"), "unsupported GNU version.*device=cpu"),
        ("cuda", 0, None, "not available. This machine has: cpu[.]"),
        ("cuda:1", 1, None, "has: cpu, cuda:0[.]"),
        ("gpu", 1, None, "device=gpu is not available"),
    ],
)
def test_a_device_that_cannot_be_used_is_refused_with_the_fix(monkeypatch, name, gpus, kernels, message):
    pretend(monkeypatch, gpus, kernels)
    with pytest.raises(InputError, match=message):
        choose_device(name)


@pytest.mark.parametrize(
    ("own", "version", "used"), [(False, "13.0", True), (True, "13.0", True), (False, "12.8", False)]
)
def test_the_wheels_compile_if_they_suit_torch(monkeypatch, tmp_path, own, version, used):
    wheels, system = tmp_path / "nvidia/cu13", tmp_path / "cuda"
    for file in [wheels / "bin/nvcc", wheels / "lib/libcudart.so.13"] + [system / "bin/nvcc"] * own:
        file.parent.mkdir(parents=True)
        file.touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(torch.version, "cuda", version)
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", str(system))
    monkeypatch.setenv("CUDA_HOME", str(system))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("LIBRARY_PATH", raising=False)
    before = dict(os.environ)
    with toolkit.compilers():
        assert cpp_extension.CUDA_HOME == os.environ["CUDA_HOME"] == str(wheels if used else system)
        assert Path(os.environ.get("LIBRARY_PATH", ""), "libcudart.so").exists() == used
        assert shutil.which("ninja")
    assert os.environ == before


def test_a_build_shows_how_many_files_are_compiled(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(toolkit, "LOOK_EVERY", 0.001)
    monkeypatch.setattr(toolkit, "QUIET", 0)
    with toolkit.progress("kernels", 3):
        for name in ("a.cuda.o", "a.cuda.o.d", "b.o"):
            (tmp_path / "kernels" / name).touch()
        assert any(time.sleep(0.01) or "2/3 files" in capsys.readouterr().err for _ in range(3000))
