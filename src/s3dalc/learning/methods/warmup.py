"""The warm-up as a result: no further step, only the weighted ensemble of Eq. 3 to 5."""

from torch import Tensor

from s3dalc.config.parsing import FLAG, setting
from s3dalc.learning import equations
from s3dalc.learning.method import Method, Round
from s3dalc.learning.view import View

ROWS_FOR_WEIGHTS = 5000  # Eq. 3 is a mean, so more rows would add only time


class Unadapted(Method):
    title = "Warm-up only"

    class Settings(Method.Settings):
        weigh_sources: bool = setting(True, FLAG)  # false sets every w to 1

    settings: Settings

    def refresh(self, target: View) -> Round | None:
        self.model.source_weights.copy_(self.measure_weights(target))
        return None

    def measure_weights(self, target: View) -> Tensor:
        if not self.settings.weigh_sources:
            return self.model.source_weights.new_ones(self.model.shape.heads)
        entropies = target.sample(ROWS_FOR_WEIGHTS).map_heads(equations.entropy)
        return equations.source_weights(equations.transferability(entropies))
