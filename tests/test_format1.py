"""Models saved in format 1 open, and predict as they did."""

import json

import numpy as np
import pytest

from helpers import ROOT
from s3dalc import S3DALC
from stock_weights import write_stock_weights

STORED = ROOT / "tests" / "format1"


@pytest.mark.parametrize(
    "name", ["features", "few_features", "frozen", "frozen_distilled", "last_block", "fine_tuned"]
)
def test_a_stored_model_gives_its_stored_predictions_even_when_saved_again(tmp_path, name):
    given = {"precision": "fp32"}
    if name in ("frozen_distilled", "last_block"):
        described = json.loads((STORED / name / "model.json").read_text())
        weights = write_stock_weights(described["backbone"]["architecture"], tmp_path)
        given["backbone"] = str(weights)
    expected = dict(np.load(STORED / name / "expected.npz"))
    data = expected.get("x", STORED / "images")
    model = S3DALC.load(STORED / name, **given)
    assert model.predict_proba(data) == pytest.approx(
        expected["p"], abs=1e-4 if "x" not in expected else 1e-5
    )
    model.save(tmp_path / "again")
    again = S3DALC.load(tmp_path / "again", precision="fp32")
    assert np.array_equal(again.predict_proba(data), model.predict_proba(data))
