"""Five ways to label a target. Each suits another kind of shift."""

import torch
from torch import Tensor

from s3dalc.learning.methods.s3dalc_plus.alignment import Alignment
from s3dalc.learning.methods.s3dalc_plus.clusters import cluster
from s3dalc.learning.methods.s3dalc_plus.kernel import Kernel, whitened
from s3dalc.learning.methods.s3dalc_plus.linear import with_own_shares
from s3dalc.learning.methods.s3dalc_plus.pool import Labelled, Pool

# Each name, with the data that it suits.
VOTERS = {
    "new shares": "little but the class shares has changed",
    "cautious clusters": "the classes are clusters, near where the sources have them",
    "aligned linear": "each domain is shifted and scaled as a whole",
    "free clusters": "the classes are clusters, and each has moved in its own way",
    "neighbours": "the features' correlations differ, and classes have any shape",
}
UNMOVED = 2  # the first so many take the domains as they are, as the warm-up does
ALIGNED = list(VOTERS)[UNMOVED:]


class Voters:
    def __init__(self, pool: Pool) -> None:
        halves = ([Labelled(x.chunk(2, 1)[n], y) for x, y in pool.sources] for n in (0, 1))
        self.pool, own = (Pool(half, pool.classes) for half in halves)
        self.alignment = Alignment(own)
        self.kernels = [Kernel(source, pool.classes) for source in self.alignment.pool.sources]

    def __call__(self, described: Tensor) -> Tensor:
        """Each voter's probabilities, [V, N, C], in the order of `VOTERS`."""
        target, own = described.chunk(2, 1)
        plain, aligned = self.pool.classify(target), self.alignment.pool
        moved = self.alignment.move(own)
        linear, white = aligned.classify(moved), whitened(moved)
        logits = sum((kernel.logits(white) for kernel in self.kernels), torch.zeros(()))
        opinions = [
            with_own_shares(plain),
            cluster(self.pool, target, plain, anchor=2.0, loyalty=1.0),
            linear,
            cluster(aligned, moved, linear, anchor=0.4, loyalty=0.0),
            (logits / len(self.kernels)).softmax(1),
        ]
        return torch.stack(opinions)
