"""The usual ways to tell how far a classifier can be trusted, on logistic regression."""

import warnings

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.peers import logistic
from benchmarks.suite import Labelled

NEIGHBOURS = 5
KEPT = 0.95  # of the held-out source rows; that sets the score below which a row is rejected


class TrustPeers:
    """A fifth of the sources is held out, to set thresholds on."""

    def __init__(self, sources: list[Labelled]) -> None:
        warnings.simplefilter("ignore")
        x, y = map(np.concatenate, zip(*sources, strict=True))
        x, held, y, held_labels = train_test_split(x, y, test_size=0.2, random_state=0)
        self.scaler = StandardScaler().fit(x)
        self.model = logistic().fit(x := self.scaler.transform(x), y)
        self.index = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(normalize(x))
        labels, self.held_scores = self.score(held)
        self.error_rate = np.mean(labels != held_labels)

    def score(self, rows: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each row's label, and how familiar the row is by each score."""
        p = self.model.predict_proba(rows := self.scaler.transform(rows))
        distances = self.index.kneighbors(normalize(rows))[0].mean(1)
        scores = {"maximum softmax": p.max(1), "nearest neighbours": -distances}
        return self.model.classes_[p.argmax(1)], scores

    def estimates(self, softmax: np.ndarray) -> dict[str, float]:
        """The second is average thresholded confidence (Garg et al., 2022)."""
        threshold = np.quantile(self.held_scores["maximum softmax"], self.error_rate)
        return {"mean confidence": softmax.mean(), "ATC": np.mean(softmax >= threshold)}

    def rejects(self, name: str, scores: np.ndarray) -> np.ndarray:
        return scores < np.quantile(self.held_scores[name], 1 - KEPT)
