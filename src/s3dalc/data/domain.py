"""A domain as read from disk or memory, before any encoding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from s3dalc.data.images import Content

MAX_ITEMS = 5_000_000


@dataclass(frozen=True)
class Domain:
    """Images, or rows of features. A label of "" marks an unlabelled item."""

    name: str
    origin: str  # what the user gave, for messages
    paths: list[str]  # the row numbers, if there are no files
    labels: list[str]
    features: np.ndarray | None = None
    columns: list[str] | None = None  # the features' names, if they came with any
    digests: list[str] = field(default_factory=list)  # of each item's content, once scanned
    images: list[Content] = field(default_factory=list)  # if they are in memory, not in files
    labels_from: Literal["folders", "list", "values"] = "values"
    label_type: str = "str"  # what the labels were before they became names
    wrapper: str = ""  # the one folder that holds every image, which may bear a class's name
    layout_fault: str = ""  # why the labels cannot be trusted for training
    bad_lines: dict[str, str] = field(default_factory=dict)  # of a list: where, and what is wrong
    notes: tuple[str, ...] = ()  # what the user should know about how it was read

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def labelled(self) -> bool:
        return any(self.labels)

    def keep(self, rows: Sequence[int]) -> "Domain":
        def pick[Value](values: list[Value]) -> list[Value]:
            return [values[row] for row in rows] if values else []

        return replace(
            self,
            paths=pick(self.paths),
            labels=pick(self.labels),
            digests=pick(self.digests),
            images=pick(self.images),
            features=None if self.features is None else self.features[list(rows)],
        )

    def renamed(self, names: Mapping[str, str]) -> "Domain":
        if not names:
            return self
        return replace(self, labels=[names.get(label, label) for label in self.labels])

    def noting(self, *notes: str) -> "Domain":
        return replace(self, notes=(*self.notes, *notes))
