"""The scikit-learn-style interface."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from s3dalc import distributed
from s3dalc.classifier import load_classifier
from s3dalc.data.domain import Domain
from s3dalc.data.reading import read_for_prediction, read_problem
from s3dalc.errors import InputError
from s3dalc.fitting import fit
from s3dalc.hardware import pick_hardware
from s3dalc.parsing import names_of, refuse_unknown
from s3dalc.runfiles import new_run
from s3dalc.settings import Settings, resolve


class S3DALC(ClassifierMixin, BaseEstimator):
    """Train on labelled source domains and adapt to an unlabelled target.

    Keyword arguments are the settings of docs/settings.md, such as `tau=0.7`. A domain is a
    folder, a list file, an `.npz`, an array of features, or a pair `(features, labels)`.

    After `fit`, `classes_` orders the columns of `predict_proba`, `labels_` holds the target's
    predicted labels, `paths_` its items, and `metrics_` what `s3dalc fit` puts in metrics.json.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict.fromkeys(names_of(Settings), "auto") | self.settings

    def set_params(self, **settings: Any) -> Self:
        refuse_unknown(settings, names_of(Settings))
        self.settings = self.settings | settings
        return self

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.settings.items() if value != "auto")
        return f"S3DALC({', '.join(given)})"

    def fit(self, sources: Sequence[Any], target: Any) -> Self:
        if not isinstance(sources, list | tuple):
            raise InputError("sources must be a list of domains, such as [folder] or [(x, y)].")
        settings = resolve(self.settings)
        hardware = pick_hardware(settings.device, settings.precision)
        problem = read_problem(sources, target, settings.skip_unreadable)
        with distributed.process_group(hardware.device):
            fitted = fit(problem, settings, hardware)
        self.classifier_, self.metrics_ = fitted.classifier, fitted.metrics
        self.classes_ = fitted.classifier.labels()
        self.labels_, self.paths_ = self.classes_[fitted.predictions], problem.target.paths
        return self

    def predict(self, data: Any) -> np.ndarray:
        """One label per item. A folder's images come in the order of `paths(folder)`."""
        domain = self._read(data)
        return self.classes_[self.classifier_.predict(domain)[0]]

    def predict_proba(self, data: Any) -> np.ndarray:
        domain = self._read(data)
        return np.concatenate(list(self.classifier_.probabilities(domain)))

    def paths(self, data: Any) -> list[str]:
        """The items that `predict` labels, in its order."""
        return self._read(data).paths

    def _read(self, data: Any) -> Domain:
        check_is_fitted(self)
        domain, _ = read_for_prediction(data, resolve(self.settings).skip_unreadable)
        self.classifier_.require_kind(domain)
        return domain

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        check_is_fitted(self)
        with new_run(Path(folder).expanduser(), overwrite) as scratch:
            self.classifier_.save(scratch)

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], backbone: str | None = None, **settings: Any
    ) -> Self:
        """Open what `save` or `s3dalc fit` wrote. `backbone` is where its weights are now."""
        chosen = resolve(settings)
        hardware = pick_hardware(chosen.device, chosen.precision)
        classifier = load_classifier(Path(folder).expanduser(), hardware, backbone)
        spec = classifier.extractor.spec
        used = {"backbone": spec.name, "image_size": spec.image_size} if spec else {}
        estimator = cls(**(classifier.settings | used | settings))
        estimator.classifier_, estimator.classes_ = classifier, classifier.labels()
        return estimator
