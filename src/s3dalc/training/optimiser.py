"""Fused Adam through torch's functional form.

`torch.optim.Adam` imports the compiler, which takes longer than a whole run on cached features.
"""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam:
    def __init__(self, groups: list[tuple[list[nn.Parameter], float]], weight_decay: float) -> None:
        """Each group is its parameters and their learning rate."""
        self.weight_decay = weight_decay
        self.groups = [(parameters, lr) for parameters, lr in groups if parameters]
        self.states = [
            {
                "mean": [torch.zeros_like(p) for p in parameters],
                "square": [torch.zeros_like(p) for p in parameters],
                "steps": [torch.zeros((), device=p.device) for p in parameters],
            }
            for parameters, _ in self.groups
        ]

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{group}.{kind}.{index}": tensor
            for group, state in enumerate(self.states)
            for kind, tensors in state.items()
            for index, tensor in enumerate(tensors)
        }

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        for (parameters, lr), state in zip(self.groups, self.states, strict=True):
            gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
            adam(
                list(parameters), gradients, state["mean"], state["square"], [], state["steps"],
                fused=True, amsgrad=False, beta1=0.9, beta2=0.999, eps=1e-8, maximize=False,
                lr=lr, weight_decay=self.weight_decay,
            )  # fmt: skip
            for parameter in parameters:
                parameter.grad = None
