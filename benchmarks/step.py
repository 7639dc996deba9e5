"""Fine-tuning steps of the paper's recipe: ResNet-50, 3 × 31 images, loading included."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision import transforms

from benchmarks import plain
from benchmarks.fixtures import write_photos
from benchmarks.measure import in_fresh_process, require_same, versus
from benchmarks.runtimes import network
from s3dalc.backbones.backbone import choose_backbone
from s3dalc.core.hardware import cores, pick_hardware
from s3dalc.core.process import keep_large_blocks_too, own_process
from s3dalc.data.reading import read_domain
from s3dalc.data.rows import in_given_order
from s3dalc.data.scan import scan
from s3dalc.learning.checkpoint import Progress
from s3dalc.learning.loop import Phase, prepare, round_batches
from s3dalc.learning.methods.s3dalc import S3dalc
from s3dalc.learning.model import Shape, make_neck
from s3dalc.learning.phases import new_model
from s3dalc.learning.registry import resolve
from s3dalc.learning.task import Source, Task

BACKBONE, BATCH, CLASSES, CHECKED_IMAGES = "resnet50.tv_in1k", 31, 31, 6
SEVEN = [
    nn.Identity(),
    transforms.Grayscale(3),
    transforms.RandomAffine(0, shear=(0, 0, 0, 45)),
    transforms.RandomAffine(0, shear=90),
    transforms.RandomChoice([transforms.RandomHorizontalFlip(1), transforms.RandomVerticalFlip(1)]),
    transforms.Compose([transforms.Resize(256), transforms.RandomCrop(plain.SIDE)]),
    transforms.ColorJitter(0.25, 0.4, 0.3, 0.5),
]


def _set_up(paths: list[str]) -> tuple[S3dalc, Task]:
    """Both sides start from this network. Augmentation is random, so they are compared without."""
    hardware, domain = pick_hardware(), scan(read_domain(paths))[0]
    given = {"backbone": BACKBONE, "batch_size": BATCH, "dropout": 0, "resize": "bicubic"}
    given["precision"] = hardware.precision
    settings: Any = resolve({"recipe": "paper"} | given)
    loaded = choose_backbone(settings, domain, hardware)
    rows, labels = in_given_order(loaded.inputs(domain)), torch.arange(len(paths)) % CLASSES
    task = Task([Source(rows, labels)] * 2, rows, CLASSES).to(hardware.device)
    model = new_model(settings, task, loaded.top, loaded.width(domain), hardware)
    method = S3dalc(model, task, settings).to(hardware.device).train()
    method.pseudo_labels[:] = labels
    return method, task


def ours(paths: list[str], untimed: int, steps: int) -> Callable[[], Any]:
    own_process()
    method, task = _set_up(paths)
    device = method.model.hardware.device
    with torch.no_grad():
        features = method.model.features(
            next(task.target.keep(slice(CHECKED_IMAGES)).chunks()).to(device)
        )
    prepare(method, Phase("", method.settings.adapt_steps, 1, 1))
    batches = round_batches(method, Progress(round_end=untimed + steps))
    method.step(next(batches))
    keep_large_blocks_too()
    return _timed_part(lambda: method.step(next(batches)).sum(), untimed - 1, steps, features)


def peer(paths: list[str], untimed: int, steps: int, compiles: bool) -> Callable[[], Any]:
    """Channels-last, fused Adam, and bf16 where the device has it."""
    hardware, last = pick_hardware(), {"memory_format": torch.channels_last}
    device, net = hardware.device, network(BACKBONE).train().to(**last)
    torch.backends.cudnn.benchmark = True
    neck = make_neck(Shape(2048, "paper", 256, 2, CLASSES)).to(device)
    heads = nn.ModuleList(nn.Linear(256, CLASSES) for _ in range(2)).to(device)
    groups: Any = [
        {"params": net.parameters(), "lr": 1e-6},
        {"params": [*neck.parameters(), *heads.parameters()]},
    ]
    optimiser = torch.optim.Adam(groups, lr=1e-5, weight_decay=5e-4, fused=True)
    with torch.no_grad():
        features = net(
            next(iter(plain.loader(paths[:CHECKED_IMAGES], plain.RESIZE, BATCH))).to(device)
        )
    augment = transforms.Compose([plain.RESIZE, transforms.RandomChoice(SEVEN)])
    # Enough images that the loader is still busy during the timed steps, as in a real run.
    batches = iter(plain.loader(paths * (untimed + steps + 2 * cores()), augment, 3 * BATCH))
    labels = torch.arange(BATCH, device=device)
    forward = torch.compile(net) if compiles else net

    def step() -> Tensor:
        with hardware.autocast():
            encoded = forward(next(batches).to(device, non_blocking=True, **last))
        *sources, target = neck(encoded.float()).chunk(3)
        pairs = [*zip(heads, sources, strict=True), *((head, target) for head in heads)]
        loss = torch.stack([nn.functional.cross_entropy(h(z), labels) for h, z in pairs]).sum() / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return _timed_part(step, untimed, steps, features)


def _timed_part(
    step: Callable[[], Tensor], untimed: int, steps: int, features: Tensor
) -> Callable[[], Any]:
    for _ in range(untimed):
        step().item()
    return lambda: (
        torch.stack([step() for _ in range(steps)]).mean().item(),
        features.cpu().numpy(),
    )


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    untimed, steps = (3, 2) if pick_hardware().device.type == "cpu" else (40, 100)
    paths = write_photos(scratch / "photos", 3 * BATCH, (500, 375))
    usual, os.environ["S3DALC_STORE"] = os.environ["S3DALC_STORE"], str(scratch)
    fast = in_fresh_process(ours, paths, untimed, steps)
    peers = [in_fresh_process(peer, paths, untimed, steps, compiles) for compiles in (False, True)]
    slow = min(peers, key=lambda timing: timing.seconds)
    os.environ["S3DALC_STORE"] = usual
    cosines = torch.cosine_similarity(torch.tensor(fast.answer[1]), torch.tensor(slow.answer[1]))
    yield (
        f"{steps} step(s) after {untimed}: {versus(fast, slow)} the faster of eager torch "
        f"({peers[0]}) and torch.compile ({peers[1]}); "
        f"{require_same('cosines', 1 - cosines.min().item(), 0.01)}; "
        f"{require_same('losses', abs(fast.answer[0] - slow.answer[0]), 0.5)}"
    )
