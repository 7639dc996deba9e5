import json
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn, tensor
from torch.testing import assert_close

from helpers import ROOT
from s3dalc.core.hardware import pick_hardware
from s3dalc.data.rows import in_given_order
from s3dalc.learning import equations
from s3dalc.learning.methods.s3dalc import S3dalc
from s3dalc.learning.model import Model, Shape
from s3dalc.learning.registry import resolve
from s3dalc.learning.task import Source, Task
from s3dalc.learning.view import View

REFERENCE = ROOT / "tests" / "reference" / "authors_code_rounds.json"
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def test_source_loss_is_the_mean_over_sources():
    logits = tensor([[[0.5, 0.5]], [[0.75, 0.25]]]).log()
    loss = equations.source_loss(logits, tensor([[0], [1]]))
    assert loss.item() == pytest.approx((math.log(2) + math.log(4)) / 2)


def test_weights_are_inverse_entropies_over_their_maximum():
    logits = tensor([[[0.25] * 4], [[0.5, 0.5, 1e-20, 1e-20]]]).log()
    eta = equations.transferability(equations.entropy(logits))
    assert_close(eta, tensor([1 / math.log(4), 1 / math.log(2)]))
    assert_close(equations.source_weights(eta), tensor([0.5, 1.0]))


def test_an_entropy_of_zero_gives_finite_weights():
    entropies = equations.entropy(tensor([[[1e4, 0.0]], [[0.0, 0.0]]]))
    weights = equations.source_weights(equations.transferability(entropies))
    assert_close(weights, tensor([1.0, 0.0]))


def test_the_ensemble_averages_logits():
    logits = tensor([[[4.0, 0.0]], [[0.0, 2.0]]])
    assert_close(equations.ensemble_logits(logits, tensor([0.5, 1.0])), tensor([[1.0, 1.0]]))


def test_the_prior_is_a_mean_unless_pooled():
    counts = tensor([[1, 1], [6, 2]])
    assert_close(equations.source_prior(counts), tensor([0.625, 0.375]))
    assert_close(equations.source_prior(counts, pooled=True), tensor([0.7, 0.3]))


@pytest.mark.parametrize(
    ("phi", "expected"),
    [("fence", [0, 0.5 / 1.75, 1 / 1.75, 1 / 1.75, 1]), ("max", [0, 0.2, 0.4, 0.4, 1])],
)
def test_thresholds_by_hand(phi, expected):
    # Ratios 0, 0.5, 1, 1, 2.5 have quartiles 0.5 and 1, so the fence is 1.75.
    predicted = equations.predicted_distribution(tensor([1, 2, 2, 3, 3, 4, 4, 4, 4, 4]), 5)
    thresholds = equations.label_confidences(predicted, torch.full([5], 0.2), 0.9, phi)
    assert_close(thresholds, 0.9 * tensor(expected))


def test_a_fence_of_zero_and_a_class_that_no_source_has():
    collapsed = equations.label_confidences(torch.eye(9)[0], torch.full([9], 1 / 9), 0.9)
    assert_close(collapsed, 0.9 * torch.eye(9)[0])
    unseen = equations.label_confidences(tensor([0.4, 0.4, 0.2]), tensor([0.5, 0.5, 0.0]), 0.8)
    assert_close(unseen, tensor([0.8, 0.8, 0.8]))


def test_selection_includes_equality_unless_strict():
    top, predictions, thresholds = tensor([0.5, 0.5, 0.7]), tensor([0, 1, 1]), tensor([0.5, 0.6])
    assert equations.select(top, predictions, thresholds).tolist() == [True, False, True]
    assert equations.select(top, predictions, thresholds, True).tolist() == [False, False, True]


def test_unselected_rows_count_in_the_mean_but_add_nothing():
    logits = torch.zeros(2, 2)
    assert equations.target_loss(logits, tensor([1, -1])).item() == pytest.approx(math.log(2) / 2)
    assert equations.target_loss(logits, tensor([-1, -1])).item() == 0


def test_smoothing_keeps_alpha_of_the_old():
    assert equations.smooth(tensor(1.0), tensor(0.0), tensor(0.25)).item() == 0.25


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(1, 50)), min_size=2, max_size=30),
    st.floats(0, 1),
    st.sampled_from(["fence", "max", "capped"]),
)
def test_thresholds_stay_within_tau_and_rise_with_the_ratio(counts, tau, phi):
    predicted, prior = tensor(counts).T / tensor(counts).sum(0).clamp(min=1)[:, None]
    thresholds = equations.label_confidences(predicted, prior, tau, phi)
    assert ((thresholds >= 0) & (thresholds <= tau + 1e-6)).all()
    assert (thresholds[(predicted / prior).argsort()].diff() >= -1e-6).all()
    flipped = equations.label_confidences(predicted.flip(0), prior.flip(0), tau, phi)
    assert_close(flipped, thresholds.flip(0))


@seeded
@given(st.integers(1, 5), st.integers(0, 1000), st.floats(0.01, 100))
def test_the_best_source_has_weight_one(sources, seed, scale):
    logits = scale * torch.randn(sources, 7, 3, generator=torch.Generator().manual_seed(seed))
    weights = equations.source_weights(equations.transferability(equations.entropy(logits)))
    assert weights.max() == 1
    assert (weights > 0).all()


@pytest.mark.parametrize(
    ("case", "recipe"), [(0, "paper"), (1, "paper"), (2, "paper"), (0, "default")]
)
def test_every_round_matches_the_authors_code(case, recipe):
    case = json.loads(REFERENCE.read_text())[case]
    fence = (
        {"phi": "max"} if case["tukey_lambda"] is None else {"tukey_lambda": case["tukey_lambda"]}
    )
    chosen = resolve({"method": "s3dalc", "recipe": recipe, "tau": case["tau"], **fence})
    heads, rows, classes = tensor(case["rounds"][0]["logits"]).shape
    target = in_given_order(torch.zeros(rows, 1))
    labels = [
        torch.arange(classes).repeat_interleave(tensor(c)) for c in case["source_class_counts"]
    ]
    model = Model(
        Shape(1, "simple", heads * classes, heads, classes),
        nn.Sequential(),
        pick_hardware("cpu"),
        chosen,
    )
    method = S3dalc(model, Task([Source(target, y) for y in labels], target, classes), chosen)
    # Head k reads block k of the embedding, which holds the stored logits.
    model.heads.weight.data = torch.stack(torch.eye(heads * classes).chunk(heads, 1))
    for expected in case["rounds"]:
        method.refresh(View(torch.cat(list(tensor(expected["logits"])), 1), model))
        assert_close(model.source_weights, tensor(expected["source_weights"]))
        assert_close(method.thresholds, tensor(expected["thresholds"]))
        selected = (method.pseudo_labels >= 0).nonzero()[:, 0]
        assert selected.tolist() == expected["selected"]
        assert method.pseudo_labels[selected].tolist() == expected["pseudo_labels"]
