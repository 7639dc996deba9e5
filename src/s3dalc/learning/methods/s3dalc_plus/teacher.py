"""The teacher of S³DA-LC+: one Gaussian per class, fitted to the target and tied to the sources.

It tells a shift of the domain from a shift of the class shares by fitting both. The steps are
numbered as in docs/plus.md, which also gives what each is worth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from s3dalc.learning.methods.s3dalc_plus.neighbours import build_graph
from s3dalc.learning.methods.s3dalc_plus.splits import split_rows

ITERATIONS = 10
HEAD_START = 0.35  # how far the first guess leans to the sources' shares: 0 not at all, 1 fully
ANCHOR_ROWS = 0.5  # a class's anchor weighs as much as this many average classes of the target
SLOPE_PRIOR = 0.05
TARGET_SCATTER = 0.3  # the target's part of the shared covariance
RIDGE = 0.1
MAX_SHARPNESS = 30.0
MODEL_VOTE, SHARE_VOTE = 0.1, 1.5  # exponents of the first guess and of the estimated shares
LAST_SOFTENING = 0.6  # sharp labels help the fit, but are too sure to pass on
MODEL_SHARPENING = 4
COMMON_CLASS_VOTE = 0.25  # exponent of the shares, on rows that were split off a common class
FEWEST_ROWS, FEWEST_ROWS_PER_CLASS = 30, 3
CHUNK_ROWS = 8192


@dataclass(frozen=True)
class SourceClasses:
    means: Tensor  # [K, C, d]
    present: Tensor  # [K, C]
    covariance: Tensor  # [d, d], within a class of one source

    @staticmethod
    def measure(sources: Sequence[tuple[Tensor, Tensor]], classes: int) -> "SourceClasses":
        sums = torch.stack([_class_sums(x, y, classes) for x, y in sources])
        counts = torch.stack([y.bincount(minlength=classes) for _, y in sources])[..., None]
        pooled = sums.sum(0) / counts.sum(0).clamp(min=1)
        means = torch.where(counts > 0, sums / counts.clamp(min=1), pooled)
        spreads = (x - mean[y] for (x, y), mean in zip(sources, means, strict=True))
        covariance = torch.stack([spread.T @ spread / len(spread) for spread in spreads]).mean(0)
        return SourceClasses(means, counts[..., 0] > 0, covariance)


def teach(
    target: Tensor, embeddings: Tensor, p: Tensor, sources: SourceClasses, prior: Tensor
) -> Tensor:
    """Better probabilities [N, C] than the model's `p`, from features and the neck's output."""
    if len(p) < max(FEWEST_ROWS, FEWEST_ROWS_PER_CLASS * len(prior)):
        return sharpened(p)  # too few rows to show where the classes lie
    target, embeddings = target - target.mean(0), normalize(embeddings - embeddings.mean(0))
    scatter = target.T @ target
    first_guess = lean_towards(p, prior)
    q = build_graph(embeddings).smooth(first_guess)
    for iteration in range(ITERATIONS):
        counts, sums = q.sum(0), q.T @ target
        shares = normalize(counts + 0.5, p=1, dim=0)
        anchors, slope = expected_means(sources, sums, counts, shares)
        anchor_rows = ANCHOR_ROWS * len(q) / len(counts)
        weight = (counts + anchor_rows)[:, None]
        means = (sums + anchor_rows * slope * anchors) / weight

        whiten = whitening(_within_classes(target, scatter, q.argmax(1), means), sources.covariance)
        middle = means.mean(0) @ whiten
        rows, means = (target @ whiten).sub_(middle), means @ whiten - middle
        if iteration == 0:
            graph = build_graph(torch.cat([normalize(rows), embeddings], 1))

        # Step 5. Gaussians would make the logit a dot product; real classes have heavier tails.
        sharpness = (rows.norm(dim=1).mean() * means.norm(dim=1).mean()).clamp(max=MAX_SHARPNESS)
        # The shares get their vote slowly, so that a weak class has time to form.
        bias = SHARE_VOTE * iteration / (ITERATIONS - 1) * shares.log()
        softening = LAST_SOFTENING if iteration == ITERATIONS - 1 else 1
        chunks = (tensor.split(CHUNK_ROWS) for tensor in (rows, q, first_guess))
        for x, membership, guess in zip(*chunks, strict=True):
            cosines = left_out_cosines(x, means, membership / weight.T)
            logits = sharpness * cosines + bias + MODEL_VOTE * (guess + 1e-6).log()
            membership.copy_((softening * logits).softmax(1))
        q = graph.smooth(q)  # step 6
    whiten = whitening(sources.covariance, sources.covariance)
    observed = sums / (counts[:, None] + 1e-6)
    doubtful = split_rows(q, p, observed @ whiten, anchors @ whiten, prior)
    q[doubtful] = sharpened(p[doubtful] * p.mean(0) ** COMMON_CLASS_VOTE)
    return q


def sharpened(p: Tensor) -> Tensor:
    """As it is, p would leave a common class below its threshold, and it would be unlearned."""
    return (MODEL_SHARPENING * p.log()).softmax(1)


def lean_towards(p: Tensor, prior: Tensor) -> Tensor:
    """Step 1. Rescale classes so that one that the domain shift has hidden is in play again."""
    scale = torch.ones_like(prior)
    for _ in range(10):
        shares = scale * (p.T @ (1 / (p @ scale))) / len(p)
        scale = (scale * (prior + 1e-6) / (shares + 1e-6)) ** HEAD_START
    return normalize(p * scale, p=1)


def expected_means(
    sources: SourceClasses, sums: Tensor, counts: Tensor, shares: Tensor
) -> tuple[Tensor, Tensor]:
    """Step 2. Where the sources expect each class in the centred target, [C, d], and the slope
    of the target's means on those: classes often lie closer together in a new domain.

    Each source is centred as if it had the target's shares, so a change of shares moves nothing.
    """
    centred = sources.means - (shares @ sources.means)[:, None]
    observed = sums / (counts[:, None] + 1e-6)
    misfit = (observed - centred).square().sum(2) @ counts + 1e-6
    trust = (misfit.min() / misfit).square()[:, None] * sources.present + 1e-12
    expected = (trust[..., None] * centred).sum(0) / trust.sum(0)[:, None]
    lengths = expected.square().sum(1)
    doubt = SLOPE_PRIOR * counts.sum() * lengths.mean() + 1e-6  # pulls the slope towards 1
    return expected, ((sums * expected).sum() + doubt) / (counts @ lengths + doubt)


def whitening(on_target: Tensor, on_sources: Tensor) -> Tensor:
    """Step 3. A matrix that shrinks the directions in which one class varies, in either domain."""
    covariance = TARGET_SCATTER * on_target + (1 - TARGET_SCATTER) * on_sources
    identity = torch.eye(len(covariance))
    lower = torch.linalg.cholesky(covariance + (RIDGE * covariance.diag().mean() + 1e-4) * identity)
    return torch.linalg.solve_triangular(lower, identity, upper=False).T


def left_out_cosines(rows: Tensor, means: Tensor, own_part: Tensor) -> Tensor:
    """Step 4. Each row's cosine to each mean less its own part in it: no row confirms itself."""
    dots, squares = rows @ means.T, rows.square().sum(1, keepdim=True)
    without = dots - own_part * squares
    lengths = means.square().sum(1) - own_part * (dots + without)
    return without * (lengths * squares).clamp(min=1e-12).rsqrt()


def _within_classes(rows: Tensor, scatter: Tensor, labels: Tensor, means: Tensor) -> Tensor:
    """The covariance of rows − means[labels], without another pass of N·d² work."""
    cross = _class_sums(rows, labels, len(means)).T @ means
    between = means.T @ (labels.bincount(minlength=len(means))[:, None] * means)
    return (scatter - cross - cross.T + between) / len(rows)


def _class_sums(rows: Tensor, labels: Tensor, classes: int) -> Tensor:
    return rows.new_zeros(classes, rows.shape[1]).index_add_(0, labels, rows)
