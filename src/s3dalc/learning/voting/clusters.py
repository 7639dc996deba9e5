"""One Gaussian per class, fitted to the target by expectation-maximisation."""

from torch import Tensor
from torch.nn.functional import normalize

from s3dalc.learning.voting.linear import whitening
from s3dalc.learning.voting.pool import Pool

ROUNDS = 10
MAX_SHARPNESS = 30.0


def cluster(pool: Pool, target: Tensor, first: Tensor, anchor: float, loyalty: float) -> Tensor:
    """Better probabilities [N, C] than `first`.

    A class's mean is drawn to where the sources expect it, as if by `anchor` average classes of
    rows. `loyalty` is the exponent with which `first` keeps a say.
    """
    target, class_means = target - target.mean(0), pool.means[0]
    scatter, anchor_rows = target.T @ target, anchor * len(target) / pool.classes
    q, say = first, loyalty * (first + 1e-6).log()
    for number in range(ROUNDS):
        counts, sums = q.sum(0), q.T @ target
        shares = normalize(counts + 0.5, p=1, dim=0)
        # The sources are centred as if they had the target's shares.
        expected = class_means - shares @ class_means
        weight = counts + anchor_rows
        means = (sums + anchor_rows * expected) / weight[:, None]
        if number % 3 == 0:  # it is the costly step, and changes slowly
            cross = sums.T @ means
            within = (scatter - cross - cross.T + means.T @ (counts[:, None] * means)) / len(q)
            whiten = whitening((within + pool.covariance) / 2)
            whitened = target @ whiten
        means = means @ whiten
        rows, means = whitened - means.mean(0), means - means.mean(0)
        # Gaussians would make the logit a dot product; real classes have heavier tails.
        sharpness = (rows.norm(dim=1).mean() * means.norm(dim=1).mean()).clamp(max=MAX_SHARPNESS)
        logits = left_out_cosines(rows, means, q / weight).mul_(sharpness).add_(say)
        # The shares get their say slowly, so that a weak class has time to form.
        q = logits.add_(number / (ROUNDS - 1) * shares.log()).softmax(1)
    return q


def left_out_cosines(rows: Tensor, means: Tensor, own_part: Tensor) -> Tensor:
    """Each row's cosine to each mean less its own part in it, so that no row confirms itself."""
    dots, squares = rows @ means.T, rows.square().sum(1, keepdim=True)
    without = dots - own_part * squares
    lengths = dots.add_(without).mul_(own_part).neg_().add_(means.square().sum(1))
    return without.mul_(lengths.mul_(squares).clamp_(min=1e-12).rsqrt_())
