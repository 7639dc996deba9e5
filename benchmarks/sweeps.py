"""The τ and μ sweeps on cached features: the `adapt` stage against one run after another."""

import copy
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from benchmarks.fixtures import copy_project, write_features
from benchmarks.measure import command, in_fresh_process, require_same, versus
from s3dalc.learning import equations

SIZES, CLASSES, WIDTH, SEEDS, STEPS, BATCH = (2000, 1000, 1500), 31, 384, [0, 1, 2], 300, 32
TARGETS = (1, 2)
POINTS = [(kind, step / 10) for kind in ("tau", "mu") for step in range(11)]


class PlainRun(nn.Module):
    def __init__(self, domains: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        layers = [nn.Dropout(0.5), nn.Linear(WIDTH, 256, False), nn.BatchNorm1d(256), nn.ELU()]
        self.neck = nn.Sequential(*layers)
        self.heads = nn.ModuleList(nn.Linear(256, CLASSES) for _ in domains[1:])
        *self.sources, (self.target, self.answers) = domains

    def logits(self, embedded: Tensor) -> Tensor:
        return torch.stack([head(embedded) for head in self.heads])

    def steps(self, count: int, optimiser: Any, labels: Tensor | None, w: Tensor) -> None:
        self.train()
        for _ in range(count):
            drawn = [(x, y, torch.randint(len(x), [BATCH])) for x, y in self.sources]
            rows = torch.randint(len(self.target), [0 if labels is None else BATCH])
            *parts, last = self.neck(
                torch.cat([*(x[i] for x, _, i in drawn), self.target[rows]])
            ).tensor_split([BATCH, 2 * BATCH])
            each = zip(self.heads, parts, drawn, strict=True)
            loss = torch.stack([cross_entropy(h(z), y[i]) for h, z, (_, y, i) in each]).mean()
            if labels is not None:
                ensemble = equations.ensemble_logits(self.logits(last), w)
                loss = loss + equations.target_loss(ensemble, labels[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    def adapt(self, kind: str, value: float) -> float:
        optimiser = torch.optim.Adam(self.parameters(), 3e-4, weight_decay=5e-4)
        counts = torch.stack([y.bincount(minlength=CLASSES) for _, y in self.sources])
        w, delta, alpha = torch.ones(len(counts)), torch.zeros(CLASSES), torch.tensor(0.0)
        for steps in [STEPS // 20] * 20 + [0]:
            with torch.no_grad():
                logits = self.eval().logits(self.neck(self.target))
            eta = equations.transferability(equations.entropy(logits))
            w = equations.smooth(w, equations.source_weights(eta), alpha)
            top, labels = equations.ensemble_logits(logits, w).softmax(1).max(1)
            shares = equations.predicted_distribution(labels, CLASSES)
            new = equations.label_confidences(shares, equations.source_prior(counts), value)
            delta = (
                equations.smooth(delta, new, alpha)
                if kind == "tau"
                else torch.full([CLASSES], value)
            )
            selected = equations.select(top, labels, delta)
            alpha = selected.float().mean()
            self.steps(steps, optimiser, labels.where(selected, -1), w)
        return 100 * (labels == self.answers).float().mean().item()


def baseline(folder: Path) -> Callable[[], Any]:
    files = [np.load(file) for file in sorted(folder.iterdir())]
    warmed = []
    for target in TARGETS:
        ordered = [*files[:target], *files[target + 1 :], files[target]]
        centre = np.concatenate([file["x"] for file in ordered[:-1]]).mean(0)
        domains = [
            (WIDTH**0.5 * normalize(torch.tensor(f["x"] - centre)), torch.tensor(f["y"]))
            for f in ordered
        ]
        for seed in SEEDS:
            torch.manual_seed(seed)
            warmed.append(start := PlainRun(domains))
            optimiser = torch.optim.Adam(start.parameters(), 1e-3, weight_decay=5e-4)
            start.steps(STEPS, optimiser, None, torch.ones(2))
    return lambda: np.mean([copy.deepcopy(run).adapt(*point) for run in warmed for point in POINTS])


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    write_features(scratch / "data", SIZES, CLASSES, WIDTH)
    grid = {"seeds": SEEDS, "methods": ["s3dalc"], "targets": [f"domain{t}" for t in TARGETS]}
    project = copy_project(
        scratch / "project", dataset=str(scratch / "data"), studies=["sweeps"], **grid
    )
    for stage in ("download", "features", "warmup", "adapt"):
        fast = command([sys.executable, "-m", f"stages.{stage}"], project, scratch / "store", 4)
    results = json.loads((project / "artifacts/results.json").read_bytes())
    swept = [results["runs"][cell["run"]] for cell in results["cells"] if ":" in cell["row"]]
    accuracy = np.mean([result["scores"]["accuracy"] for result in swept])
    slow = in_fresh_process(baseline, scratch / "data")
    same = require_same("mean accuracies", abs(accuracy - slow.answer), 1.5)
    yield f"{len(swept)} runs: {versus(fast, slow)}; {same}: {accuracy:.1f} and {slow.answer:.1f}"
