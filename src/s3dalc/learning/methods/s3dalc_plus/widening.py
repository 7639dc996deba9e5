"""Give the neck further units, for labels that are too intricate to learn in a few epochs.

The new units are random, and only their weights in the heads are fitted, by ridge regression.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import elu

from s3dalc.data.rows import Rows, evenly_spaced
from s3dalc.learning.model import Heads, Model, make_neck

MOST_ROWS, MOST_UNITS, MOST_WEIGHTS = 8192, 4096, 2**23
GAIN = 2.0  # the spread of a unit's input; a larger one bends more
DAMPING = 0.1  # of the mean variance; weaker directions are hardly stretched
RIDGE = 1e-3
NORM_EPSILON = 1e-5  # as nn.BatchNorm1d


def widen(model: Model, target: Rows, wanted: Tensor) -> None:
    """Bring the model's probabilities on the target close to `wanted`, [N, C]."""
    kept = evenly_spaced(len(target), MOST_ROWS)
    rows = target.keep(kept)
    features = model.map_rows(model.features, rows).cpu()
    logits = model.map_rows(lambda inputs: model.logits(model.embed(inputs)), rows).cpu()
    missing = (wanted[kept].float().cpu() + 1e-3).log() - logits
    missing -= missing.mean(1, keepdim=True)

    count = min(MOST_UNITS, 3 * len(rows), MOST_WEIGHTS // model.shape.width)
    directions = _directions(features - features.mean(0), count)
    inputs = features @ directions
    centre, variance = inputs.mean(0), inputs.var(0) / GAIN**2
    units = elu((inputs - centre) / (variance + NORM_EPSILON).sqrt())
    means = units.mean(0)
    units -= means
    gram = units.T @ units + RIDGE * count * torch.eye(count)
    weights = torch.cholesky_solve(units.T @ missing, torch.linalg.cholesky(gram))

    shape = replace(model.shape, neck_width=model.shape.neck_width + count)
    added = {"0.weight": directions.T, "1.running_mean": centre, "1.running_var": variance}
    added |= {"1.weight": torch.ones(count), "1.bias": torch.zeros(count)}
    old = {name: tensor.cpu() for name, tensor in model.neck.state_dict().items()}
    neck, heads = make_neck(shape), Heads(shape)
    neck.load_state_dict(old | {name: torch.cat([old[name], new]) for name, new in added.items()})
    # Every head gains the same. As w has a mean of 1, so does their ensemble.
    each = weights.expand(shape.heads, -1, -1)
    heads.weight.copy_(torch.cat([model.heads.weight.cpu(), each], 1))
    heads.bias.copy_(model.heads.bias.cpu() + missing.mean(0) - means @ weights)
    model.shape, model.neck, model.heads = shape, neck, heads
    model.to(model.hardware.device).eval()


def _directions(centred: Tensor, count: int) -> Tensor:
    """Random ones, [D, count], spread evenly over the directions in which the rows vary."""
    draws = torch.Generator().manual_seed(0)
    _, spreads, axes = torch.linalg.svd(centred[evenly_spaced(len(centred), 1024)], False)
    scales = spreads / (spreads.square() + DAMPING * spreads.square().mean() + 1e-12)
    directions = axes.T * scales @ torch.randn(len(axes), count, generator=draws)
    return directions / (centred @ directions).std(0).clamp(min=1e-6)
