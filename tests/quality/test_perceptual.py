"""No test reaches a hub: the weights here are a seeded network's, handed over as a download or a file would be."""

import hashlib
from urllib.error import URLError

import lpips
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from splat_thermal.quality.perceptual import PUBLISHED, load_perceptual

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def package():
    """The package's own metric, and its network's weights under torchvision's names."""
    with torch.random.fork_rng(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # Without it the package cannot load its own file.
        torch.manual_seed(0)
        metric = lpips.LPIPS(net="alex", pnet_rand=True, verbose=False)
    return metric, {f"features.{name.partition('.')[2]}": part for name, part in metric.net.state_dict().items()}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("torch.hub.download_url_to_file", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    yield
    load_perceptual.cache_clear()


@pytest.mark.parametrize("source", ["hub", "a.pth", "a.safetensors"])
def test_it_agrees_with_a_direct_call_and_vouches_only_for_published_weights(package, monkeypatch, tmp_path, source):
    metric, weights = package
    if source == "hub":
        torch.save(weights, old := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
        monkeypatch.setitem(PUBLISHED, "alex", (hashlib.sha256(old.read_bytes()).hexdigest(),))
        monkeypatch.setattr("torch.hub.download_url_to_file", lambda _, path, __: old.rename(path))
    else:
        (torch.save if source == "a.pth" else save_file)(weights, tmp_path / source)
    ours = load_perceptual("alex", None if source == "hub" else str(tmp_path / source), CPU)
    pair = np.random.default_rng(0).integers(0, 256, (2, 48, 64), np.uint8)
    direct = metric(*(lpips.im2tensor(np.dstack([image] * 3)) for image in pair)).item()
    assert ours(*pair) == pytest.approx(direct, rel=1e-5)
    assert ours.network == ("AlexNet" if source == "hub" else "AlexNet with unverified weights")


@pytest.mark.parametrize(("net", "name"), [("alex", "AlexNet"), ("vgg", "VGG")])
def test_without_a_hub_there_is_the_reason_and_the_fix(net, name):
    found = load_perceptual(net, None, CPU)
    assert (found.network, found.metric) == (name, None)
    assert "no route" in found.missing
    assert "lpips_weights=" in found.missing


def test_a_file_with_anything_else_gives_no_metric(package, tmp_path):
    torch.save(package[1], tmp_path / "alex.pth")
    torch.save(dict(list(package[1].items())[:-1]), tmp_path / "short.pth")
    (tmp_path / "page.pth").write_text("<html>")
    for net, file in [("vgg", "alex.pth"), ("alex", "short.pth"), ("alex", "page.pth"), ("alex", "none.pth")]:
        found = load_perceptual(net, str(tmp_path / file), CPU)
        assert found.metric is None
        assert file in found.missing


@pytest.mark.parametrize("zipped", [True, False])
def test_an_unpublished_file_runs_no_code(tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    torch.save({"features.0.weight": Trap()}, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    assert "more than tensors" in load_perceptual("alex", str(tmp_path / "a.pth"), CPU).missing
    assert not (tmp_path / "sprung").exists()
