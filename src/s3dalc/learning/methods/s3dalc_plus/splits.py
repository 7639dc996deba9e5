"""Step 7 of the teacher: notice where it has cut one common class into pieces.

Two true classes differ along the line on which the sources have them. Pieces of one class differ
too, but mostly in other directions, so their slope on that line is small.
"""

from torch import Tensor

from s3dalc.learning.equations import predicted_distribution

OVERALL_SLOPE = 0.7  # the least, times the model's largest share
PAIR_SLOPE = 1.5  # the least, times how far the class's share exceeds its share in the sources


def split_rows(q: Tensor, p: Tensor, observed: Tensor, expected: Tensor, prior: Tensor) -> Tensor:
    """Where the teacher's q should yield to the model's p. The class means are [C, d]."""
    products, lengths = observed @ expected.T, expected @ expected.T
    counts = q.sum(0)
    overall = counts @ products.diag() / (counts @ lengths.diag() + 1e-6)
    before, after = p.argmax(1), q.argmax(1)
    slopes = _of_differences(products) / (_of_differences(lengths) + 1e-6)
    excess = predicted_distribution(after, len(prior)) - prior
    split_off = (before != after) & (slopes[before, after] < PAIR_SLOPE * excess[before])
    return split_off | (overall < OVERALL_SLOPE * p.mean(0).max())


def _of_differences(products: Tensor) -> Tensor:
    """From all aᵢ·bⱼ to all (aᵢ − aⱼ)·(bᵢ − bⱼ)."""
    return products.diag()[:, None] + products.diag() - products - products.T
