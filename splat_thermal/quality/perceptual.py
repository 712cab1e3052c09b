"""LPIPS, from the `lpips` package and a network's ImageNet weights."""

import hashlib
import socket
import warnings
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

NAMES = {"alex": "AlexNet", "vgg": "VGG"}
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
VGG_REPOSITORY = "timm/vgg16.tv_in1k"  # torchvision's VGG-16.
SOURCES = {"alex": ALEXNET_URL, "vgg": f"model.safetensors from huggingface.co/{VGG_REPOSITORY}"}
PUBLISHED = {"alex": ("7be5be79", "4df8aa71"), "vgg": ("397923af", "57b02691")}  # How those files' SHA-256 begin.
PATIENCE = 10  # Seconds for which a hub may be silent.
SMALLEST_SIDE = 32


@dataclass(frozen=True)
class Perceptual:
    network: str  # What outputs call it.
    metric: nn.Module | None = None
    missing: str | None = None  # Why there is no metric, and the fix.

    @torch.no_grad()
    def __call__(self, image: np.ndarray, reference: np.ndarray) -> float:
        """Between two grey images of 8 bits."""
        assert self.metric
        pair = torch.from_numpy(np.stack([image, reference])).to(next(self.metric.parameters())) / 127.5 - 1
        return self.metric(*pair[:, None, None].expand(-1, -1, 3, -1, -1)).item()


@cache
def load_perceptual(net: str, file: str | None, device: torch.device) -> Perceptual:
    """Weights that cannot be had give a `Perceptual` that says so."""
    name = NAMES[net]
    try:
        metric = _metric(net, _read(Path(file)) if file else _download(net)).to(device)
    except Exception as error:  # The hubs' clients and the two readers have many kinds.
        cause = str(error).strip().partition("\n")[0][:160].rstrip(".:") or type(error).__name__
        problem = f"{file} does not hold {name}'s weights" if file else f"{name}'s weights cannot be downloaded"
        fix = f"Fetch {SOURCES[net]} and name it with lpips_weights=FILE, or choose another network with lpips=."
        return Perceptual(name, missing=f"{problem} ({cause}). {fix}")
    if file:
        with Path(file).open("rb") as content:
            if not hashlib.file_digest(content, "sha256").hexdigest().startswith(PUBLISHED[net]):
                name = f"{name} with unverified weights"
    return Perceptual(name, metric)


def _download(net: str) -> dict[str, Tensor]:
    """Into the hub's own cache, where other programs may have left them."""
    if net == "vgg":
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        known = try_to_load_from_cache(VGG_REPOSITORY, "model.safetensors")
        return _read(Path(known if isinstance(known, str) else hf_hub_download(VGG_REPOSITORY, "model.safetensors")))
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(PATIENCE)  # torch.hub has no time limit of its own.
    try:
        return torch.hub.load_state_dict_from_url(ALEXNET_URL, map_location="cpu", check_hash=True, weights_only=True)
    finally:
        socket.setdefaulttimeout(before)


def _read(path: Path) -> dict[str, Tensor]:
    if path.suffix == ".safetensors":
        from safetensors import safe_open

        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith("features.")}  # noqa: SIM118
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # What torch says of it advises loading the file unsafely.
        raise ValueError("it is damaged, or holds more than tensors") from error


def _metric(net: str, weights: dict[str, Tensor]) -> nn.Module:
    import lpips

    # On the meta device a weight has no value until it is given one, so none can be left random.
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        metric = lpips.LPIPS(pretrained=False, net=net, pnet_rand=True, verbose=False)
    trunk = {name: weights.get(f"features.{name.partition('.')[2]}") for name in metric.net.state_dict()}
    if any(getattr(trunk[name], "shape", None) != part.shape for name, part in metric.net.state_dict().items()):
        raise ValueError("its layers are another network's")
    metric.net.load_state_dict(trunk, assign=True)
    heads = torch.load(str(files("lpips") / f"weights/v0.1/{net}.pth"), map_location="cpu", weights_only=True)
    metric.load_state_dict(heads, strict=False, assign=True)
    return metric.float()
