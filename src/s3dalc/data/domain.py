"""A domain as read from disk or memory, before any encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Domain:
    """Image files, or rows of features. A label of "" marks an unlabelled item."""

    name: str
    origin: str  # what the user gave, for messages
    paths: list[str]  # for features, the row numbers
    labels: list[str]
    features: np.ndarray | None = None
    digests: list[str] = field(default_factory=list)  # of each item's content, once scanned
    # Other names that the layout suggests for the labels; `classes.py` decides between them.
    aliases: dict[str, str] = field(default_factory=dict)
    label_type: str = "str"  # what the labels were before they became names
    layout_fault: str = ""  # why the labels cannot be trusted for training

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def labelled(self) -> bool:
        return any(self.labels)

    def keep(self, rows: Sequence[int]) -> "Domain":
        def pick(values: list[str]) -> list[str]:
            return [values[row] for row in rows] if values else []

        return replace(
            self,
            paths=pick(self.paths),
            labels=pick(self.labels),
            digests=pick(self.digests),
            features=None if self.features is None else self.features[list(rows)],
        )

    def aliased(self) -> "Domain":
        labels = [self.aliases.get(label, label) for label in self.labels]
        return replace(self, labels=labels, aliases={})
