"""What a user could run in place of this project, untuned: scikit-learn and skada."""

import warnings

import numpy as np
import skada
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.suite import Labelled

POOLED = "LR, pooled"
PEERS = (POOLED, "LR, per domain", "skada CORAL", "skada linear OT")
COMPONENTS = 256  # skada's methods take the cube of the width


class Peers:
    """Logistic regression (LR) is fitted to the sources once, and serves any target."""

    def __init__(self, sources: list[Labelled]) -> None:
        warnings.simplefilter("ignore")
        x, self.labels = map(np.concatenate, zip(*sources, strict=True))
        self.scaler = StandardScaler().fit(x)
        x = self.scaler.transform(x)
        self.pooled = logistic().fit(x, self.labels)
        apart = np.concatenate([scale(rows) for rows, _ in sources])
        self.per_domain = logistic().fit(apart, self.labels)
        self.pca = PCA(min(COMPONENTS, *x.shape), random_state=0).fit(x)
        self.components = self.pca.transform(x).astype(float)  # in fp32, linear OT gives NaN

    def label(self, target: np.ndarray) -> dict[str, np.ndarray]:
        scaled = self.scaler.transform(target)
        found = [self.pooled.predict(scaled), self.per_domain.predict(scale(target))]
        components = self.pca.transform(scaled).astype(float)
        domain = np.repeat([1, -1], [len(self.labels), len(target)])
        both = np.concatenate([self.components, components])
        masked = np.concatenate([self.labels, domain[len(self.labels) :]])
        for adapter in (skada.CORALAdapter(), skada.LinearOTMappingAdapter(reg=0.1)):
            pipeline = skada.make_da_pipeline(adapter, logistic())
            try:
                found.append(pipeline.fit(both, masked, sample_domain=domain).predict(components))
            except ValueError:  # its matrix root gave NaN; a user would do without adaptation
                found.append(found[0])
        return dict(zip(PEERS, found, strict=True))


def logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)
