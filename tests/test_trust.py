"""Confidence, the accuracy estimate, strangers and contradictions, on data whose truth is known."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from helpers import ROOT, blobs, cli, first_classes, read_csv, write_npz
from s3dalc import S3DALC, InputError
from s3dalc.learning.trust.judge import Chances
from s3dalc.learning.voting import survey
from s3dalc.run import fitting
from s3dalc.run.advice import advise

SHORT = {"warmup_steps": 100, "adapt_steps": 60}


def with_strangers(rows=400, **more):
    """The sources lack the last two of eight classes."""
    *sources, target = blobs(8, rows=rows, shift=0.3, spread=0.8, **more)
    return first_classes(sources, 6), target


@pytest.mark.parametrize("method", ["s3dalc_plus", "s3dalc", "warmup"])
def test_the_estimate_follows_the_accuracy_and_ranks_features(method):
    found = []
    for spread in (0.15, 0.25, 0.6):
        *sources, target = blobs(6, rows=600, shift=0.2, spread=spread, domains=4)
        metrics = S3DALC(method=method, **SHORT).fit(sources, target).metrics_
        low, high = metrics["estimated_accuracy_range"]
        assert low <= metrics["accuracy"] <= high
        assert metrics["estimated_accuracy"] == pytest.approx(metrics["accuracy"], abs=10)
        found.append(metrics["estimated_accuracy"])
    assert found == sorted(found) and found[-1] - found[0] > 25


@pytest.mark.parametrize("noise", [1.5, 2.5])
def test_the_range_holds_on_a_target_that_is_harder_than_any_rehearsal(noise):
    *sources, (x, y) = blobs(8, rows=600, shift=0.1, domains=4)
    noisy = x + np.random.default_rng(1).normal(0, noise, x.shape)
    metrics = S3DALC(**SHORT).fit(sources, (noisy, y)).metrics_
    low, high = metrics["estimated_accuracy_range"]
    assert low <= metrics["accuracy"] <= high < 95


def test_the_estimate_sees_classes_that_lie_beyond_the_main_components():
    *sources, target = blobs(30, width=512, rows=2000, shift=0.1, spread=0.17)
    metrics = S3DALC().fit(sources, target).metrics_
    assert metrics["estimated_accuracy"] == pytest.approx(metrics["accuracy"], abs=6)


def test_the_range_holds_where_the_model_saw_far_more_than_the_voters(monkeypatch):
    monkeypatch.setattr(survey, "POOL_ROWS", 0)  # which leaves 40 rows a class, as with hundreds
    monkeypatch.setattr(survey, "PART_ROWS", 0)
    *sources, target = blobs(10, width=200, rows=3000, shift=0.1, spread=0.2)
    metrics = S3DALC().fit(sources, target).metrics_
    low, high = metrics["estimated_accuracy_range"]
    assert low <= metrics["accuracy"] <= high
    assert "too few of the items at once" in " ".join(metrics["estimate_doubts"])
    monkeypatch.setattr(survey, "POOL_ROWS", 1700)  # under a quarter still, but 200 a class
    assert not S3DALC(**SHORT).fit(sources, target).metrics_["estimate_doubts"]


def test_target_labels_reach_neither_the_estimate_nor_the_review():
    sources, (x, y) = with_strangers()
    blind, told = (S3DALC(**SHORT).fit(sources, target) for target in (x, (x, y[::-1])))
    differing = [name for name, value in blind.metrics_.items() if value != told.metrics_[name]]
    assert differing == ["unknown_classes"]  # which lists the labels that were given
    assert blind.review_.equals(told.review_)


@pytest.mark.parametrize(("classes", "rows"), [(1000, 2500), (2100, 300)])
def test_confidence_holds_with_very_many_classes(classes, rows):
    rng = np.random.default_rng(0)
    means, y = rng.normal(size=(classes, 32)), np.arange(4 * classes) % classes
    *sources, (x, _) = [(means[y] + rng.normal(0, 0.8, (len(y), 32)), y) for _ in range(3)]
    model = S3DALC(method="warmup", batch_size=128).fit(sources, (x[:rows], y[:rows]))
    assert model.metrics_["accuracy"] > 60
    assert model.metrics_["mean_confidence"] == pytest.approx(model.metrics_["accuracy"], abs=12)


def test_it_says_when_the_estimate_rests_on_little():
    *sources, (x, _) = blobs(shift=0.2, domains=4)

    def doubts(*data):
        return " ".join(S3DALC(method="warmup", **SHORT).fit(*data).metrics_["estimate_doubts"])

    assert doubts(sources, x) == ""
    assert "nothing was rehearsed" in doubts(sources[:1], x)
    assert "further from the sources" in doubts(sources, x + 1)
    assert "too few items" in doubts(sources, x[:10])


@pytest.mark.parametrize("method", ["s3dalc_plus", "s3dalc"])
def test_strangers_get_a_low_confidence_and_can_be_rejected(method):
    sources, (x, y) = with_strangers()
    model = S3DALC(method=method, **SHORT).fit(sources, (x, y))
    assert roc_auc_score(y < 6, model.confidence_) > 0.95
    assert np.mean(model.confidence_[y >= 6] >= 0.9) <= 0.05
    assert set(model.labels_) == set(range(6))
    assert model.metrics_["estimated_accuracy"] == pytest.approx(model.metrics_["accuracy"], abs=6)

    rejecting = S3DALC(method=method, reject=True, **SHORT).fit(sources, (x, y))
    assert np.mean(rejecting.labels_[y >= 6] == "unknown") > 0.9
    assert np.mean(rejecting.labels_[y < 6] == y[y < 6]) > 0.95
    assert rejecting.metrics_["accuracy"] == pytest.approx(100 * rejecting.score(x, y), abs=1e-3)
    assert list(model.set_params(reject=True).predict(x)) == list(rejecting.labels_)


def test_reject_raises_the_odds_of_a_stranger_and_keeps_those_between_classes():
    *sources, (x, _) = blobs(8, rows=400, shift=0.3, spread=0.45)
    known = first_classes(sources, 6)
    plain, rejecting = (
        S3DALC(reject=reject, **SHORT).fit(known, x).review_.set_index("path").sort_index()
        for reject in (False, True)
    )
    p, q = plain.chance_unknown, rejecting.chance_unknown
    assert np.median(q / (1 - q) / (p / (1 - p))) == pytest.approx(3, abs=0.1)
    kept = rejecting.label != "unknown"
    assert list(kept) == list(q <= 0.5) and (p[~kept] < 0.5).any()
    if_known = [list((t.confidence / (1 - t.chance_unknown))[kept]) for t in (plain, rejecting)]
    assert if_known[0] == pytest.approx(if_known[1], rel=1e-3)


def test_strangers_are_found_where_domains_lie_far_apart():
    *sources, (x, y) = blobs(8, rows=400, shift=4, spread=0.6, domains=4)
    known = first_classes(sources, 6)
    labels = S3DALC(reject=True, **SHORT).fit(known, x).labels_
    assert np.mean(labels[y >= 6] == "unknown") > 0.85
    assert np.mean(labels[y < 6] == y[y < 6]) > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_a_target_of_nothing_but_strangers_is_not_trusted(seed):
    *sources, (x, y) = blobs(16, rows=800, shift=0.3, spread=0.8, seed=seed)
    known = first_classes(sources, 8)
    model = S3DALC(**SHORT).fit(known, x[y >= 8])
    assert "hardly show" in " ".join(model.metrics_["estimate_doubts"])
    assert model.metrics_["estimated_accuracy_range"][0] == 0
    assert advise(model.metrics_).headline.startswith("Do not rely")
    assert np.mean(model.confidence_ >= 0.9) <= 0.05
    assert not S3DALC(**SHORT).fit(known, x[y < 8]).metrics_["estimate_doubts"]


@pytest.mark.parametrize("width", [1, 2, 4])
def test_few_columns_make_no_strangers(width):
    *sources, (x, _) = blobs(2, width, rows=400, shift=0.2, spread=2)
    assert np.mean(S3DALC(reject=True, **SHORT).fit(sources, x).labels_ == "unknown") <= 0.03


@pytest.mark.parametrize("rare", [0.05, 0])
def test_a_dominant_class_is_not_taken_for_strangers(rare):
    *sources, (x, _) = blobs(8, rows=600, shares=[1 - 7 * rare] + [rare] * 7)
    model = S3DALC(reject=True, **SHORT).fit(sources, x)
    assert np.mean(model.labels_ == "unknown") <= 0.03
    assert model.metrics_["estimated_accuracy"] > 85


def test_strangers_are_not_learned(monkeypatch):
    sources, (x, y) = with_strangers()
    results = []
    monkeypatch.setattr(
        "s3dalc.estimator.fit", lambda *a: results.append(fitting.fit(*a)) or results[0]
    )
    S3DALC(**SHORT).fit(sources, x)
    selected = results[0].pseudo_labels >= 0
    assert selected[y >= 6].mean() < 0.05 < 0.9 < selected[y < 6].mean()


@pytest.mark.parametrize("seed", range(3))
def test_without_strangers_reject_takes_little(seed):
    *sources, (x, _) = blobs(8, rows=400, spread=0.4, seed=seed)
    assert np.mean(S3DALC(reject=True, **SHORT).fit(sources, x).labels_ == "unknown") <= 0.03


def test_a_kind_that_the_fit_never_saw_is_doubted_later(capsys):
    sources, (x, y) = with_strangers(rows=800)
    known = x[y < 6]
    model = S3DALC(**SHORT).fit(sources, known[::2])
    assert model.predict_top(known[1::2])[1].mean() > 0.9
    assert "drifted" not in capsys.readouterr().err
    assert np.mean(model.predict_top(x[y >= 6])[1] >= 0.9) < 0.1
    assert "drifted" in capsys.readouterr().err


def test_items_like_a_sources_are_no_strangers_to_a_distant_target():
    *sources, (x, _) = blobs(shift=1.0, spread=0.8, rows=800)
    model = S3DALC(reject=True, **SHORT).fit([(rows[::2], y[::2]) for rows, y in sources], x)
    assert model.score(sources[0][0][1::2], sources[0][1][1::2]) > 0.9


def test_a_class_named_unknown_cannot_be_rejected_into():
    *sources, (x, _) = blobs(2)
    named = [(rows, np.array(["cat", "Unknown"])[y]) for rows, y in sources]
    with pytest.raises(InputError, match="Rename it"):
        S3DALC(reject=True).fit(named, x)


def test_a_model_of_format_1_cannot_reject():
    stored = ROOT / "tests/format1/features"
    with pytest.raises(InputError, match="Fit it again"):
        S3DALC.load(stored, reject=True).predict(np.load(stored / "expected.npz")["x"])


@pytest.mark.parametrize(
    ("rename", "pairs"),
    [
        (lambda y: (y + 1) % 5, {(c, (c + 1) % 5) for c in range(5)}),
        (lambda y: y + 1, {(c, c + 1) for c in range(5)}),
        (lambda y: np.where(y < 2, 1 - y, y), {(0, 1), (1, 0)}),
    ],
    ids=["permuted", "from 0 and from 1", "two swapped"],
)
def test_sources_that_contradict_each_other_are_named(tmp_path, capsys, rename, pairs):
    first, (x, y), target = blobs(5)
    assert cli(*write_npz(tmp_path, [first, (x, rename(y)), target], SHORT)) == ""
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    (found,) = metrics["contradictions"]
    step = 1 if found["sources"] == ["a", "b"] else -1
    assert {tuple(map(int, pair[::step])) for pair in found["classes"]} == pairs
    assert "seem to contradict each other" in capsys.readouterr().err
    assert "Do not rely on these labels" in (tmp_path / "run/report.html").read_text()
    assert metrics["estimated_accuracy"] < 100 * (1 - len(pairs) / 5) + 15


@pytest.mark.parametrize(("width", "spread"), [(2, 0.5), (8, 0.0), (8, 0.3), (300, 0.0)])
def test_noise_is_not_taken_for_a_contradiction(width, spread):
    *sources, (x, _) = blobs(12, width, 120, spread=spread, domains=5)
    assert S3DALC(method="warmup", warmup_steps=1).fit(sources, x).metrics_["contradictions"] == []


def test_fit_predict_python_and_onnx_agree_on_strangers(tmp_path):
    sources, (x, y) = with_strangers()
    run, out = tmp_path / "run", tmp_path / "again.csv"
    assert cli(*write_npz(tmp_path, [*sources, (x, y)], SHORT | {"reject": True})) == ""
    fitted = read_csv(run / "predictions.csv")
    labels, confidence = [r["label"] for r in fitted], [float(r["confidence"]) for r in fitted]
    assert "unknown" in labels

    assert cli("predict", run, tmp_path / "t.npz", "--out", out) == ""
    assert [row["label"] for row in read_csv(out)] == labels
    assert S3DALC.load(run).predict_top(x)[1][:, 0] == pytest.approx(confidence, abs=2e-4)
    assert cli("export", run) == ""
    p, chance, unknown = onnxruntime.InferenceSession(run / "model.onnx").run(None, {"features": x})
    assert np.where(unknown, "unknown", p.argmax(1).astype(str)).tolist() == labels
    assert chance == pytest.approx(confidence, abs=1e-3)

    assert cli("predict", run, tmp_path / "t.npz", "--out", out, "--set", "reject=false") == ""
    assert [row["label"] for row in read_csv(out)] == p.argmax(1).astype(str).tolist()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.floats(1e-4, 1), st.floats(1e-4, 1), st.integers(0, 99))
def test_probabilities_add_up_and_keep_the_label_and_its_confidence(count, known, right, seed):
    draws = torch.randn(count - 1, generator=torch.Generator().manual_seed(seed))
    others = ((1 - right) * (3 * draws).softmax(0)).clamp(max=0.999 * right)
    classes = known * torch.cat([others, torch.tensor([right])])[None]
    (p,) = Chances(classes, torch.tensor([[1 - known]]), torch.zeros(1, 1)).probabilities()
    assert (p >= 0).all() and float(p.sum()) == pytest.approx(1, abs=1e-4)
    assert p.argmax() == count - 1
    assert float(p[-1]) == pytest.approx(max(known * right, 1 / count), rel=3e-3)
