"""The loop of looking at items, correcting them and measuring a sample."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from helpers import (
    COLOURS,
    blobs,
    cli,
    first_classes,
    fit_arguments,
    read_csv,
    write_domains,
    write_npz,
)
from s3dalc import S3DALC, InputError
from s3dalc.data.answers import read_answers
from s3dalc.run.scoring import with_interval

SHORT = {"warmup_steps": 100, "adapt_steps": 60}


def answer(file, answers, to):
    """As a spreadsheet would save it."""
    table = pd.read_csv(file, dtype=str, keep_default_na=False)
    table["answer"] = [
        answers.get(path, old) for path, old in zip(table.path, table.answer, strict=True)
    ]
    table.to_csv(to, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    return to


def test_the_review_starts_with_wrong_labels():
    *sources, (x, y) = blobs(6, rows=1000, shift=0.2, spread=0.35)
    model = S3DALC(**SHORT).fit(sources, x)
    rows, wrong = model.review_.path.astype(int), model.labels_ != y
    assert sorted(rows) == list(range(1000))
    assert wrong.sum() >= 30 and wrong[rows[:30]].mean() > 4 * wrong.mean()


def test_corrections_are_kept_from_run_to_run_and_never_scored(tmp_path, capsys):
    data = blobs(spread=0.25)
    y, first, second = data[2][1], tmp_path / "run", tmp_path / "second"
    fit = write_npz(tmp_path, data, SHORT)
    assert cli(*fit) == ""
    asked = [row["path"] for row in read_csv(first / "review.csv")]
    # The last is one that the model is sure of, and the answer goes against it.
    told = {path: str(y[int(path)]) for path in asked[:10]} | {
        asked[-1]: str(3 - y[int(asked[-1])])
    }
    fixed = answer(first / "review.csv", told, tmp_path / "fixed.csv")
    fit[fit.index(first)] = second
    assert cli(*fit, "--corrections", fixed) == ""

    rows = read_csv(second / "predictions.csv")
    assert {r["path"]: r["label"] for r in rows if r["confidence"] == "1.0000"} == told
    hits = [row["label"] == str(y[n]) for n, row in enumerate(rows) if str(n) not in told]
    metrics = json.loads((second / "metrics.json").read_text())
    assert (metrics["corrections"], metrics["scored_items"]) == (told, 229)
    assert metrics["accuracy"] == pytest.approx(100 * np.mean(hits), abs=1e-3)
    assert {r["path"]: r["answer"] for r in read_csv(second / "review.csv")[-11:]} == told
    assert not told.keys() & {row["path"] for row in read_csv(second / "sample.csv")}

    capsys.readouterr()
    assert cli("predict", second, tmp_path / "t.npz", "--out", tmp_path / "p.csv") == ""
    assert [r["label"] for r in read_csv(tmp_path / "p.csv")] == [r["label"] for r in rows]
    assert f"{100 * np.mean(hits):.1f}% of 229 labelled items" in capsys.readouterr().out
    assert S3DALC.load(second).score(*data[2]) == pytest.approx(np.mean(hits))
    assert "every answer is a correction" in cli("score", second, fixed)
    assert "also an input" in cli(*fit, "--corrections", second / "review.csv", "--overwrite")
    more = answer(second / "review.csv", {asked[20]: "0"}, fixed)
    assert cli(*fit, "--corrections", more, "--overwrite") == ""
    assert json.loads((second / "metrics.json").read_text())["corrections"] == told | {
        asked[20]: "0"
    }


@pytest.mark.parametrize("method", ["s3dalc_plus", "s3dalc"])
def test_a_few_corrections_teach_a_new_class(method):
    *sources, (x, y) = blobs(5, rows=400, shift=0.3, spread=0.8)
    known = first_classes(sources, 4)
    told = dict.fromkeys(np.flatnonzero(y == 4)[:8], 4)
    model = S3DALC(method=method).fit(known, x, corrections=told)
    assert list(model.classes_) == [0, 1, 2, 3, 4]
    assert np.mean(model.labels_[y == 4] == 4) > 0.8
    assert np.mean(model.labels_[y < 4] == y[y < 4]) > 0.95


def test_a_target_of_one_item_can_be_corrected():
    *sources, (x, y) = blobs()
    model = S3DALC(**SHORT).fit(sources, x[:1], corrections={0: 3 - y[0]})
    assert (list(model.labels_), list(model.confidence_)) == ([3 - y[0]], [1])


def test_corrections_of_images_name_a_class_or_a_stranger(tmp_path, quick):
    data = write_domains(tmp_path / "data", ("a", "b"))
    write_domains(data, ("t",), colours=COLOURS | {"stapler": (230, 230, 30)})
    fixed = tmp_path / "fixed.csv"
    lines = ["sta0.png,Stapler", "stapler/sta1.png,stapler", f"{data}/t/red fox/red0.png,unknown"]
    fixed.write_text("\n".join(["path,label", *lines, "red1.png,RED_FOX", "red2.png,"]))
    assert cli(*fit_arguments(data, tmp_path / "run", quick), "--corrections", fixed) == ""
    told = json.loads((tmp_path / "run/metrics.json").read_text())["corrections"]
    assert sorted(told.values()) == ["red fox", "stapler", "stapler", "unknown"]
    shutil.copy(data / "t/red fox/red0.png", copy := tmp_path / "copy.png")
    assert list(S3DALC.load(tmp_path / "run").predict([copy])) == ["unknown"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\nnone.png,cat", "names 0 of the target's items"),
        ("path,label\n1.png,cat", "names 2 of the target's items"),
        ("path,label\nx/1.png,cat\nt/x/1.png,dog", "two different labels"),
        ("path,answer,label\nx/1.png,,cat", "holds no answer"),
        ("path,note,verdict\nx/1.png,a,cat", "no column is clearly the label"),
    ],
)
def test_unclear_answers_are_refused(tmp_path, text, cause):
    (tmp_path / "fixed.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_answers(tmp_path / "fixed.csv", ["t/x/1.png", "t/y/1.png"], ["cat", "dog"])


def test_corrections_that_cannot_be_learned_are_refused():
    *sources, (x, _) = blobs()
    with pytest.raises(InputError, match="sources' type, int"):
        S3DALC().fit(sources, x, corrections={0: "stapler"})
    with pytest.raises(InputError, match="cannot learn corrections"):
        S3DALC(method="warmup").fit(sources, x, corrections={0: 1})


def test_a_labelled_sample_gives_the_accuracy_with_an_interval(tmp_path, capsys):
    *sources, (x, y) = data = blobs(spread=0.2)
    assert cli(*write_npz(tmp_path, data, SHORT)) == ""
    drawn = [int(row["path"]) for row in read_csv(tmp_path / "run/sample.csv")]
    assert len(set(drawn)) == 100 and 90 < np.mean(drawn) < 150
    model = S3DALC(**SHORT).fit(sources, x)
    assert model.sample_ == list(map(str, drawn))
    score = model.score_sample({row: y[row] for row in drawn})
    assert score["accuracy"] == pytest.approx(100 * np.mean(model.labels_[drawn] == y[drawn]))

    sample = tmp_path / "run/sample.csv"
    answer(sample, {str(row): y[row] for row in drawn}, sample)
    assert cli("score", tmp_path / "run", sample) == ""
    low, high = score["interval"]
    assert f"(95% interval: {low:.1f} to {high:.1f}%)" in capsys.readouterr().out


@pytest.mark.parametrize(("right", "count"), [(0, 5), (45, 50), (100, 100), (1, 1)])
def test_the_interval_is_wilsons(right, count):
    theirs = binomtest(right, count).proportion_ci(method="wilson")
    ours = with_interval(np.arange(count) < right)["interval"]
    assert ours == pytest.approx([100 * theirs.low, 100 * theirs.high], abs=0.01)


def test_answers_in_a_runs_folder_are_never_lost(tmp_path):
    *sources, (x, _) = data = blobs()
    fit, sample = write_npz(tmp_path, data, SHORT), tmp_path / "run/sample.csv"
    assert cli(*fit) == ""
    sample.write_text(answered := sample.read_text().replace(",\n", ",1\n", 3))
    assert "holds answers" in cli(*fit, "--overwrite")
    S3DALC(seed=1, **SHORT).fit(sources, x).save(tmp_path / "run", overwrite=True)
    assert sample.read_text() == answered and not (tmp_path / "run/review.csv").exists()
