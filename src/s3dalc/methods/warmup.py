"""Training on the sources alone (section 3.1 of the paper)."""

import torch
from torch import Tensor

from s3dalc import equations
from s3dalc.methods.base import Method
from s3dalc.model import View

ROWS_FOR_WEIGHTS = 20_000  # Eq. 3 is a mean, so more rows would add only time


class WarmUp(Method):
    """Eq. 1 and 2. Every method starts from this."""

    reads_target = False


class Unadapted(Method):
    """The warm-up as a result: no further step, only the weighted ensemble of Eq. 3 to 5."""

    def refresh(self, target: View) -> dict[str, Tensor]:
        self.model.source_weights.copy_(self.measure_weights(target))
        return super().refresh(target)

    def measure_weights(self, target: View) -> Tensor:
        entropies = target.sample(ROWS_FOR_WEIGHTS).map_logits(equations.entropy)
        eta = equations.transferability(entropies)
        weighed = torch.tensor([member.weigh_sources for member in self.members], device=eta.device)
        return torch.where(weighed[:, None], equations.source_weights(eta), 1)
