"""The scikit-learn-style interface."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from s3dalc.config.parsing import refuse_unknown
from s3dalc.config.settings import Settings, read_settings
from s3dalc.core import distributed
from s3dalc.core.errors import InputError, say
from s3dalc.core.hardware import pick_hardware, torch_defaults
from s3dalc.core.room import require_memory
from s3dalc.data.answers import with_corrections
from s3dalc.data.classes import UNLABELLED, label_numbers
from s3dalc.data.domain import Domain
from s3dalc.data.labels import name_key, read_labels, without_missing
from s3dalc.data.memory import read_images
from s3dalc.data.reading import read_domain, read_domains, say_notes
from s3dalc.learning.registry import check_settings, resolve, setting_names
from s3dalc.run import advice, checking, scoring
from s3dalc.run.classifier import Classifier
from s3dalc.run.fitting import fit
from s3dalc.run.labels import named
from s3dalc.run.runfiles import new_run
from s3dalc.run.saving import load_classifier, save_classifier


class S3DALC(ClassifierMixin, BaseEstimator):
    """Train on labelled source domains and adapt to an unlabelled target.

    Keyword arguments are the settings of docs/settings.md, such as `tau=0.7`. A domain is a
    folder, a list file or an `.npz`; or features or image paths, alone or as `(x, labels)`.

    After `fit`, `classes_` orders the columns of `predict_proba`, `labels_` holds the target's
    predicted labels, `confidence_` their chances of being right, and `paths_` its items.
    `metrics_`, `review_` and `sample_` hold what `s3dalc fit` puts in the files of those names.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict.fromkeys(setting_names(), "auto") | self.settings

    def set_params(self, **settings: Any) -> Self:
        refuse_unknown(settings, setting_names())
        self.settings = self.settings | settings
        return self

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.settings.items() if value != "auto")
        return f"S3DALC({', '.join(given)})"

    @torch_defaults()
    def fit(self, sources: Sequence[Any], target: Any, corrections: Any = None) -> Self:
        """`corrections` is a CSV file, or a dict from the target's paths or rows to labels."""
        if not isinstance(sources, list | tuple):
            raise InputError("sources must be a list of domains, such as [folder] or [(x, y)].")
        settings = resolve(self.settings)
        hardware = pick_hardware(settings.device, settings.precision)
        given = read_domains(sources, target, settings.skip_unreadable, settings.bit_depth)
        given = given if corrections is None else with_corrections(given, corrections)
        say_notes(given.all)
        with distributed.process_group(hardware.device):
            fitted = fit(given, settings, hardware)
        self.classifier_, self.metrics_ = fitted.classifier, fitted.metrics
        self.classes_ = fitted.classifier.labels()
        self.labels_, self.paths_ = named(fitted.predictions, self.classes_), fitted.paths
        self.confidence_, self._predictions = fitted.confidence, fitted.predictions
        self.review_, self.sample_ = pd.DataFrame(checking.review(fitted)), checking.sample(fitted)
        for caution in advice.cautions(fitted.metrics):
            say(caution)
        self._origins = [os.path.abspath(domain.origin) for domain in given.all]
        return self

    def predict(self, data: Any) -> np.ndarray:
        """One label per item. A folder's images come in the order of `paths(folder)`."""
        return self.predict_top(data, 1)[0][:, 0]

    @torch_defaults()
    def predict_top(self, data: Any, top: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Each item's likeliest labels, and the chance that each is right. Both are [N, top]."""
        classifier, domain = self._read(data)
        labels = classifier.predict(domain, top)
        for warning in advice.drift_warning(labels):
            say(warning)
        return named(labels.numbers, self.classes_), labels.confidence

    @torch_defaults()
    def predict_proba(self, data: Any) -> np.ndarray:
        classifier, domain = self._read(data)
        needed = 8 * len(domain) * len(self.classes_)
        require_memory(needed, "predict_proba", "Give it fewer rows at a time.")
        return classifier.probabilities(domain)

    @torch_defaults()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy from 0 to 1. As in `fit`, rows with a missing label are left out."""
        classifier, domain = self._read(X)
        given = Domain("y", "y", domain.paths, read_labels(y, len(domain), "score")[0])
        names = without_missing(given, set(map(name_key, classifier.classes)))[0].labels
        labels = classifier.without_corrected(domain, label_numbers(names, classifier.classes))
        weights = (labels != UNLABELLED) * np.asarray(1 if sample_weight is None else sample_weight)
        if not weights.any():
            raise InputError("y holds no label to score against.")
        hits = classifier.predict(domain).numbers[:, 0] == labels
        return float(np.average(hits, weights=weights))

    def score_sample(self, answers: Any) -> dict[str, Any]:
        """From your labels for `sample_`: `accuracy` and its 95% `interval`, in percent."""
        check_is_fitted(self, "sample_")
        known = self.classifier_.classes, self.metrics_.get("corrections", {})
        return scoring.score_answers(answers, self.paths_, self._predictions, *known)

    def paths(self, data: Any) -> list[str]:
        """The items that `predict` labels, in its order."""
        return self._read(data)[1].paths

    def _read(self, data: Any) -> tuple[Classifier, Domain]:
        check_is_fitted(self)
        settings = read_settings(Settings, self.settings)
        classifier = self.classifier_.with_settings(self.settings)
        domain = (classifier.backbone.spec and read_images(data)) or read_domain(data)
        say_notes([domain])
        return classifier, classifier.prepare(domain, settings.skip_unreadable)[0]

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        check_is_fitted(self)
        place, inputs = Path(folder).expanduser(), self.classifier_.backbone.files()
        with new_run(place, [*inputs, *self._origins], overwrite) as scratch:
            save_classifier(self.classifier_.with_settings(self.settings), scratch, place)

    @classmethod
    @torch_defaults()
    def load(
        cls, folder: str | os.PathLike[str], backbone: str | None = None, **settings: Any
    ) -> Self:
        """Open what `save` or `s3dalc fit` wrote. `backbone` is where its weights are now."""
        chosen = check_settings(settings)
        hardware = pick_hardware(chosen.device, chosen.precision)
        place = os.fspath(backbone) if backbone else None
        classifier = load_classifier(Path(folder).expanduser(), hardware, place)
        used: dict[str, Any] = {}
        if spec := classifier.backbone.spec:
            used = {"backbone": spec.name, "image_size": spec.image_size}
            used |= {"bit_depth": spec.bit_depth} if spec.bit_depth else {}
            used |= {"resize": spec.resize} if spec.resize != Settings.resize else {}
        estimator = cls(**(classifier.settings | used | settings))
        estimator.classifier_, estimator.classes_ = classifier, classifier.labels()
        estimator._origins = []
        return estimator
