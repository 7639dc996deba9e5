"""Untrained timm networks, and what timm itself makes of some pixels."""

import timm
import torch
from safetensors.torch import save_file


def randomised(name, folder):
    """Fresh networks have zeroed or identity layers, which would hide a wrong split or fold."""
    torch.manual_seed(0)
    net = timm.create_model(name, num_classes=0).eval()
    for key, tensor in net.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1) if key.endswith(("weight", "var")) else tensor.normal_(0, 0.1)
    save_file(net.state_dict(), folder / f"{name}.safetensors")
    return net, str(folder / f"{name}.safetensors")


def as_timm_computes(net, pixels, statistics):
    mean, std = (torch.tensor(statistics[key]) for key in ("mean", "std"))
    return net(((pixels / 255 - mean) / std).permute(0, 3, 1, 2))
