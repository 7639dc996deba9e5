"""Features and labels from Python: missing labels, types, column names and scales."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from helpers import blobs, cli
from s3dalc import S3DALC, InputError
from s3dalc.data.reading import read_domains
from s3dalc.learning.scaling import KNEE, SLACK, Standardise

SHORT = {"warmup_steps": 60, "adapt_steps": 20}
X = np.arange(18.0).reshape(6, 3)
Y = [0, 1, 2, 0, 1, 2]

WITH_A_GAP = {
    "None": [0, 1, 2, 0, 1, None],
    "NaN": np.array([0, 1, 2, 0, 1, np.nan]),
    "-1": np.array([0, 1, 2, 0, 1, -1]),
    "-100": torch.tensor([0, 1, 2, 0, 1, -100]),
    "n/a": [0, 1, 2, 0, 1, "n/a"],
    "Int64": pd.array([0, 1, 2, 0, 1, pd.NA], dtype="Int64"),
    "pd.NA": pd.Series([0, 1, 2, 0, 1, pd.NA], dtype=object),
    "category": pd.Series([0, 1, 2, 0, 1, None], dtype="category"),
    "floats as text": np.array([0, 1, 2, 0, 1, np.nan]).astype(str),
    "objects as text": np.array([0, 1, 2, 0, 1, None]).astype(str),
    "masked": np.ma.masked_array(Y, [0, 0, 0, 0, 0, 1]),
    "blank": ["0", "1", "2", "0", "1", " "],
}


@pytest.mark.parametrize("form", WITH_A_GAP)
def test_a_missing_label_is_missing(form):
    given = read_domains([(X, Y)], (X + 1, WITH_A_GAP[form]), False)
    assert given.target.labels == ["0", "1", "2", "0", "1", ""]
    with pytest.raises(InputError, match="items with no class: 5"):
        read_domains([(X, WITH_A_GAP[form])], X + 1, False)


@pytest.mark.parametrize(
    "classes", [[-1, 1], [-1, 0], [-2, -1, 0, 1], ["mild", "none"], ["K", "Na"]]
)
def test_these_stay_classes(classes):
    y = (classes * 3)[:6]
    given = read_domains([(X, y)], (X + 1, y), False)
    assert given.classes == list(map(str, classes))
    assert all(given.target.labels)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (np.array(Y), np.array(Y, float), [0, 1, 2]),
        (np.array(Y, object), np.array(Y, np.uint8), [0, 1, 2]),
        (list(np.array(Y)), pd.Series(Y, dtype="Int64"), [0, 1, 2]),
        (np.array(Y), np.array(Y) / 2, [0.0, 0.5, 1.0, 2.0]),
        (np.array(Y) > 0, pd.Series(np.array(Y) > 0, dtype=object), [False, True]),
        (np.array(Y).astype("S"), np.array(Y).astype(str), ["0", "1", "2"]),
        (np.array(Y, "M8[D]"),) * 2 + (["1970-01-01", "1970-01-02", "1970-01-03"],),
    ],
)
def test_predictions_have_the_labels_type(first, second, expected):
    model = S3DALC(method="warmup", warmup_steps=1).fit([(X, first), (X + 1, second)], X + 2)
    assert repr(model.classes_.tolist()) == repr(expected)


def test_score_leaves_missing_labels_out():
    *sources, (x, y) = blobs()
    model = S3DALC(**SHORT).fit(sources, x)
    right = model.predict(x) == y
    assert model.score(x, np.where(np.arange(240) < 100, y, -1)) == right[:100].mean() > 0.9


@pytest.mark.parametrize(
    "source",
    [
        (X + 1j, Y),
        (scipy.sparse.csr_array(X), Y),
        (torch.tensor(X, requires_grad=True), Y),
        (torch.tensor(X).bfloat16(), Y),
        (np.ma.masked_greater(X, 16), Y),
        (pd.DataFrame(X).assign(site="a"), Y),
        (np.zeros(6, "f4,f4"), Y),
        ([[1, 2], [3]], [0, 1]),
        ([[10**400]] * 6, Y),
        ({"x": X}, Y),
        (iter(X), Y),
        (X, [[0], [0, 1]] * 3),
        (X, [{"a": 1}] * 6),
        (X, np.eye(3)[Y]),
        (X, np.zeros(6, "i4,i4")),
        (X, iter(Y)),
        (X, "labels"),
        None,
    ],
)
def test_unusual_arrays_get_an_error_that_names_their_source(source):
    with pytest.raises(InputError, match="source 1"):
        read_domains([source], X, False)


def test_any_damage_to_a_compressed_npz_is_an_error(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=X, y=Y)
    content, errors = (tmp_path / "a.npz").read_bytes(), 0
    for at in range(0, len(content), 2):
        (tmp_path / "a.npz").write_bytes(content[:at] + b"\xff\xff" + content[at + 2 :])
        try:
            (source,) = read_domains([tmp_path / "a.npz"], X + 1, False).sources
        except InputError:
            errors += 1
        else:
            assert np.array_equal(source.features, X)
    assert errors > 100


@pytest.mark.parametrize("prefix", ["f", None])
def test_dataframes_are_matched_by_column_name(tmp_path, prefix):
    (xa, ya), (xb, yb), (x, _) = blobs(width=12, spread=1)
    a, b, t = (
        pd.DataFrame(v).add_prefix(prefix) if prefix else pd.DataFrame(v) for v in (xa, xb, x)
    )
    expected = S3DALC(**SHORT).fit([(xa, ya), (xb, yb)], x).predict_proba(x)
    model = S3DALC(**SHORT).fit(
        [(a, ya), (b.iloc[:, ::-1], yb)], t.sample(frac=1, axis=1, random_state=0)
    )
    model.save(tmp_path)
    for fitted in (model, S3DALC.load(tmp_path)):
        for data in (t, t.iloc[:, ::-1], x):
            assert np.array_equal(fitted.predict_proba(data), expected)


def test_columns_that_cannot_be_matched_are_named():
    frame = pd.DataFrame(X, columns=["age", "height", "weight"])
    model = S3DALC(method="warmup", warmup_steps=1).fit([(frame, Y)], frame + 1)
    with pytest.raises(InputError, match=r"lacks: weight\. It adds: mass"):
        model.predict(frame.rename(columns={"weight": "mass"}))
    with pytest.raises(InputError, match="lacks: age"):
        model.fit([(frame, Y)], frame[["height", "weight"]])
    with pytest.raises(InputError, match="different orders"):
        model.fit([(frame, Y), (frame.iloc[:, ::-1] + 1, Y)], X + 2)


@pytest.mark.parametrize("domain", [0, 2], ids=["source", "target"])
@pytest.mark.parametrize(("column", "value"), [(4, -999), (19, 1e12), (slice(None), -999)])
def test_one_stray_row_leaves_the_others_alone(domain, column, value):
    x, y = load_breast_cancer(return_X_y=True)
    data = [(x[start::3].copy(), y[start::3]) for start in range(3)]
    data[domain][0][0, column] = value
    labels = S3DALC().fit(data[:2], data[2][0]).labels_
    assert (labels == data[2][1])[1:].mean() > 0.95


@pytest.mark.parametrize("width", [8, 63, 64, 300])
def test_the_columns_units_do_not_matter_at_any_width(width):
    data = blobs(width=width, shift=2 * width**-0.5, spread=4 * width**-0.5)
    units = 10 ** np.random.default_rng(0).uniform(-4, 4, width)
    plain, mixed = (
        S3DALC().fit(some[:2], some[2]).metrics_["accuracy"]
        for some in (data, [(x * units, y) for x, y in data])
    )
    assert mixed > plain - 2 > 85


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(1, 130), st.floats(-1e14, 1e14), st.booleans())
def test_no_row_moves_the_scaling_or_leaves_its_bounds(width, stray, same_units):
    rows = torch.randn(300, width, generator=torch.Generator().manual_seed(0))
    clean, upset = Standardise(width, KNEE, SLACK), Standardise(width, KNEE, SLACK)
    clean.measure(rows, same_units)
    rows[0] = stray
    upset.measure(rows, same_units)
    assert (upset(rows) - clean(rows))[1:].abs().max() < 0.25
    assert upset(rows).square().sum(1).max() <= 1.001 * (width + SLACK)


@contextlib.contextmanager
def doubles_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "state",
    [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu"), doubles_by_default,
     lambda: torch.device("meta")],
)  # fmt: skip
def test_the_callers_torch_state_changes_nothing(state):
    *sources, (x, _) = blobs()
    with state():
        p = S3DALC(**SHORT).fit(sources, x).predict_proba(x)
    assert np.array_equal(p, S3DALC(**SHORT).fit(sources, x).predict_proba(x))


def edits(value):
    """Each way to delete or spoil one entry of some JSON."""
    yield from (None, "x", -1, 10**9, 1.5, [], {}, [value])
    if isinstance(value, dict):
        for name in value:
            yield {key: other for key, other in value.items() if key != name}
            yield from (value | {name: edited} for edited in edits(value[name]))
    elif isinstance(value, list) and value:
        yield from (value[1:], [value[0]] * len(value), [7] * len(value))


def test_an_edited_description_gives_a_result_or_an_error(tmp_path, run, domains):
    described, refused = json.loads((run / "model.json").read_text()), 0
    described["settings"] = {"trainable": "none", "tau": 0.9}
    for edited in edits(described):
        (run / "model.json").write_text(json.dumps(edited))
        error = cli("predict", run, domains / "t/red fox/red0.png", "--out", tmp_path / "x.csv")
        assert error == "" or error.startswith("error: ")
        refused += bool(error)
    assert refused > 150
