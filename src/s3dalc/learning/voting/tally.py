"""How the vote went, in numbers and in words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from s3dalc.core.errors import listed
from s3dalc.learning.voting.rehearsal import Rehearsal, Weighing
from s3dalc.learning.voting.voters import VOTERS


class Tally(NamedTuple):
    """The mean `Weighing` of the target's parts, and who rehearsed."""

    votes: Tensor  # each voter's share of the vote, [V]
    rehearsed: Tensor  # each voter's accuracy in rehearsal, [V]
    warmup_say: Tensor  # from 0 to 1
    players: Tensor  # 1 for each source that played the target, [K]

    @staticmethod
    def empty(sources: int) -> "Tally":
        return Tally(*(torch.zeros(n) for n in ([len(VOTERS)], [len(VOTERS)], [], [sources])))

    def add(self, weighing: Weighing, rehearsals: list[Rehearsal], share: float) -> None:
        self.players[[rehearsal.player for rehearsal in rehearsals]] = 1
        for total, counted in zip(self[:3], weighing, strict=False):
            total.add_(share * counted.to(total))

    @property
    def leader(self) -> str:
        return list(VOTERS)[int(self.votes.argmax())]


def explain(tally: Tally, sources: Sequence[str]) -> dict[str, Any]:
    if not tally.votes.any():
        why = "The target has too few items, or too many classes, for a vote to be held."
        return {"chosen": "warm-up", "why": why, "played": [], "voters": {}, "warmup_say": 100.0}
    votes, rehearsed, say = ((100 * part).double().round(decimals=1).tolist() for part in tally[:3])
    voters = {name: {"vote": vote} for name, vote in zip(VOTERS, votes, strict=True)}
    played = sorted(name for name, did in zip(sources, tally.players, strict=True) if did)
    if played:
        for name, accuracy in zip(VOTERS, rehearsed, strict=True):
            voters[name]["accuracy"] = accuracy
        chosen, second = (list(VOTERS)[n] for n in tally.votes.argsort(descending=True)[:2])
        why = (
            f"With {listed(played)} playing the target in turn, '{chosen}' was right on "
            f"{voters[chosen]['accuracy']}% of items and the next best, '{second}', on "
            f"{voters[second]['accuracy']}%. It has {voters[chosen]['vote']}% of the vote. It "
            f"suits data where {VOTERS[chosen]}."
        )
    else:
        chosen = "equal votes"
        why = "No source could play the target for another, so all voters count alike."
    why += f" In case the vote is wrong, the unadapted model keeps {say}% of the say."
    return {"chosen": chosen, "why": why, "played": played, "voters": voters, "warmup_say": say}
