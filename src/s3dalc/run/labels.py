"""The labels that a model gives to some items, each with its chance of being right."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from s3dalc.core.sheets import prediction_header, write_items
from s3dalc.data.classes import UNKNOWN, UNKNOWN_NAME, UNLABELLED
from s3dalc.learning.trust.judge import Chances
from s3dalc.learning.voting.strangers import LIKELY


class Labels(NamedTuple):
    numbers: np.ndarray  # [N, top], the likeliest class first; UNKNOWN for `unknown`
    confidence: np.ndarray  # [N, top]
    stranger: np.ndarray  # [N], the chance of being of no known class
    unusual: np.ndarray  # [N], whether the item lies far from those of the fitted target

    @staticmethod
    def of(table: Tensor, answers: np.ndarray | None = None) -> "Labels":
        """From the rows of `ranked`. The user's answers stand, whatever the model says."""
        values = table.cpu().numpy()
        numbers, confidence = np.split(values[:, :-2], 2, axis=1)
        labels = Labels(numbers.astype(np.int64), confidence, values[:, -2], values[:, -1] > 0)
        if answers is not None:
            for row in np.flatnonzero(answers != UNLABELLED).tolist():
                labels._correct(row, answers[row])
        return labels

    def _correct(self, row: int, answer: int) -> None:
        guesses = self.numbers[row]
        self.numbers[row] = [answer, *guesses[guesses != answer]][: len(guesses)]
        self.confidence[row] = np.arange(len(guesses)) == 0
        self.stranger[row] = answer == UNKNOWN

    def keep(self, rows: np.ndarray) -> "Labels":
        return Labels(*(part[rows] for part in self))

    def write(self, file: Path, paths: list[str], classes: list[str], top: int = 1) -> None:
        names = named(self.numbers, np.array(classes, object))
        columns = (part[:, n].tolist() for n in range(top) for part in (names, self.confidence))
        write_items(file, paths, dict(zip(prediction_header(top), columns, strict=True)))


def ranked(chances: Chances, top: int, reject: bool) -> Tensor:
    """A row for each item, as one tensor so that several processes can join theirs."""
    is_rejected = (chances.stranger > LIKELY) & reject
    table = torch.cat([chances.classes, chances.stranger.where(is_rejected, -1)], 1)
    confidence, numbers = table.topk(top)
    numbers = numbers.where(numbers < chances.classes.shape[1], UNKNOWN)
    return torch.cat([numbers, confidence, chances.stranger, chances.unusual], 1)


def named(numbers: np.ndarray, names: np.ndarray) -> Any:
    """Numbers stay numbers beside the word `unknown`."""
    if (numbers >= 0).all():
        return names[numbers]
    found = names.astype(object)[numbers.clip(0)]
    found[numbers < 0] = UNKNOWN_NAME
    return found
