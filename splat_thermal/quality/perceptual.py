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
PUBLISHED = {  # The SHA-256 of those files, and of torchvision's own VGG-16.
    "alex": ("7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02",),
    "vgg": (
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        "397923af8e79cdbb6a7127f12361acd7a2f83e06b05044ddf496e83de57a5bf0",
    ),
}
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
        weights, published = _read(Path(file) if file else _download(net), net)
        metric = _metric(net, weights).to(device)
    except Exception as error:  # The hubs' clients and the two readers have many kinds.
        cause = str(error).strip().partition("\n")[0][:160].rstrip(".:") or type(error).__name__
        problem = f"{file} does not hold {name}'s weights" if file else f"{name}'s weights cannot be downloaded"
        fix = f"Fetch {SOURCES[net]} and name it with lpips_weights=FILE, or choose another network with lpips=."
        return Perceptual(name, missing=f"{problem} ({cause}). {fix}")
    return Perceptual(name if published else f"{name} with unverified weights", metric)


def _download(net: str) -> Path:
    """Into the hub's own cache, where other programs may have left them."""
    if net == "vgg":
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        known = try_to_load_from_cache(VGG_REPOSITORY, "model.safetensors")
        return Path(known if isinstance(known, str) else hf_hub_download(VGG_REPOSITORY, "model.safetensors"))
    path, before = Path(torch.hub.get_dir(), "checkpoints", Path(ALEXNET_URL).name), socket.getdefaulttimeout()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        socket.setdefaulttimeout(PATIENCE)  # torch.hub has no time limit of its own.
        try:
            torch.hub.download_url_to_file(ALEXNET_URL, str(path), PUBLISHED[net][0])
        finally:
            socket.setdefaulttimeout(before)
    return path


def _read(path: Path, net: str) -> tuple[dict[str, Tensor], bool]:
    """The weights, and whether the file is a published one. Only that may be in torch's old format, which runs code."""
    with path.open("rb") as content:
        published = hashlib.file_digest(content, "sha256").hexdigest() in PUBLISHED[net]
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path), published
        content.seek(0)
        try:
            return torch.load(content, map_location="cpu", weights_only=not published), published
        except Exception as error:  # What torch says of it advises loading the file unsafely.
            raise ValueError("it is damaged, predates torch 1.6, or holds more than tensors") from error


def _metric(net: str, weights: dict[str, Tensor]) -> nn.Module:
    import lpips

    # On the meta device a weight has no value until it is given one, so none can be left random.
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        metric = lpips.LPIPS(pretrained=False, net=net, pnet_rand=True, verbose=False)
    trunk = {name: weights.get(f"features.{name.partition('.')[2]}") for name in metric.net.state_dict()}
    if any(getattr(trunk[name], "shape", None) != part.shape for name, part in metric.net.state_dict().items()):
        raise ValueError("its layers are another network's")
    metric.net.load_state_dict(trunk, assign=True)
    # The package's own file is in the old format too, and is as trusted as its code.
    heads = torch.load(str(files("lpips") / f"weights/v0.1/{net}.pth"), map_location="cpu", weights_only=False)
    metric.load_state_dict(heads, strict=False, assign=True)
    return metric.float()
