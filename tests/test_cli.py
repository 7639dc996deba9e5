import json
import re
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest
from sklearn.base import clone

from helpers import (
    ROOT,
    blobs,
    cli,
    environment,
    fit_arguments,
    predictions,
    python,
    read_csv,
    write_domains,
    write_npz,
)
from s3dalc import S3DALC, InputError
from s3dalc.data.images import load_pixels


def test_help_answers_without_torch():
    done = python("-X", "importtime", "-m", "s3dalc", "--help")
    assert "predict" in done.stdout
    assert not re.search(r"\| +(torch|numpy|sklearn)\b", done.stderr)


def test_score_answers_without_torch(run, tmp_path):
    path, label = (read_csv(run / "predictions.csv")[0][name] for name in ("path", "label"))
    (tmp_path / "told.csv").write_text(f"path,label\n{path},{label}\n")
    done = python("-X", "importtime", "-m", "s3dalc", "score", run, tmp_path / "told.csv")
    assert "100.0% of 1 " in done.stdout
    assert not re.search(r"\| +torch\b", done.stderr)


def test_the_training_core_needs_no_pipeline_package():
    modules = "s3dalc.run.fitting, s3dalc.learning.methods.s3dalc_plus"
    loaded = python("-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert not {"dvc", "mlflow", "pydantic", "sklearn", "joblib", "typer", "matplotlib"} & set(
        loaded
    )


@pytest.mark.parametrize(
    ("kind", "trainable"), [("resnet", "none"), ("vit", "none"), ("resnet", "all"), ("vit", 1)]
)
def test_predict_and_onnx_repeat_the_fit(tmp_path, domains, quick, weights, kind, trainable):
    settings = quick | {"backbone": weights[kind], "trainable": trainable, "batch_size": 8}
    assert cli(*fit_arguments(domains, tmp_path / "run", settings | {"precision": "fp32"})) == ""
    run = (tmp_path / "run").rename(tmp_path / "moved")
    out = tmp_path / "predictions.csv"
    assert cli("predict", run, domains / "t", "--out", out, "--set", "precision=fp32") == ""
    fitted, again = read_csv(run / "predictions.csv"), read_csv(out)
    assert [(r["path"], r["label"]) for r in again] == [(r["path"], r["label"]) for r in fitted]
    confidence = [float(row["confidence"]) for row in fitted]
    assert [float(row["confidence"]) for row in again] == pytest.approx(confidence, abs=2e-4)

    assert cli("export", run) == ""
    session = onnxruntime.InferenceSession(run / "model.onnx")
    described = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    pixels = [load_pixels(row["path"], described["preprocessing"]["image_size"]) for row in fitted]
    (p,) = session.run(None, {"pixels": np.stack(pixels)})
    assert [described["classes"][n] for n in p.argmax(1)] == [row["label"] for row in fitted]
    assert p.max(1) == pytest.approx(confidence, abs=2e-3)
    assert session.run(None, {"pixels": pixels[0][None]})[0] == pytest.approx(p[:1], abs=1e-5)


def test_features_from_npz_to_another_process_and_onnx(tmp_path):
    data = blobs()
    run = tmp_path / "run"
    assert cli(*write_npz(tmp_path, data, {})) == ""
    rows = read_csv(run / "predictions.csv")
    assert [row["path"] for row in rows] == [str(n) for n in range(240)]
    accuracy = 100 * np.mean([int(row["label"]) for row in rows] == data[2][1])
    assert json.loads((run / "metrics.json").read_text())["accuracy"] == pytest.approx(
        accuracy, abs=1e-3
    )
    python(
        "-m", "s3dalc", "predict", run, tmp_path / "t.npz", "--out", tmp_path / "predictions.csv"
    )
    assert predictions(tmp_path) == predictions(run)
    assert cli("export", run, "--out", tmp_path / "x.onnx") == ""
    (p,) = onnxruntime.InferenceSession(tmp_path / "x.onnx").run(None, {"features": data[2][0]})
    assert p == pytest.approx(S3DALC.load(run).predict_proba(data[2][0]), abs=1e-5)


def test_nothing_is_overwritten_unasked(tmp_path, domains, quick):
    run = tmp_path / "run"
    assert cli(*fit_arguments(domains, run, quick)) == ""
    (run / "mine.txt").write_text("keep")
    before = {file: file.read_bytes() for file in run.iterdir()}
    assert "--overwrite" in cli(*fit_arguments(domains, run, quick))
    assert "choose none" in cli(
        *fit_arguments(domains, run, quick | {"trainable": 99}), "--overwrite"
    )
    listed = run / "predictions.csv"
    assert "also an input" in cli("predict", run, listed, "--out", listed)
    assert {file: file.read_bytes() for file in run.iterdir()} == before
    inodes = {file: file.stat().st_ino for file in before}  # some files are the same for any seed
    assert cli(*fit_arguments(domains, run, quick | {"seed": 1}), "--overwrite") == ""
    assert [file.name for file in before if file.stat().st_ino == inodes[file]] == ["mine.txt"]
    assert (run / "mine.txt").read_text() == "keep"
    assert (run / "model.safetensors").read_bytes() != before[run / "model.safetensors"]


def test_a_model_says_which_weights_it_needs(tmp_path, domains, quick, weights):
    own = shutil.copy(weights["resnet"], tmp_path)
    run, out = tmp_path / "run", tmp_path / "predictions.csv"
    assert cli(*fit_arguments(domains, run, quick | {"backbone": own})) == ""
    needed = json.loads((run / "model.json").read_text())["backbone"]["sha256"]
    predict = ["predict", run, domains / "t", "--out", out]
    moved = shutil.move(own, tmp_path / "moved.safetensors")
    assert needed in cli(*predict)
    assert needed in cli(*predict, "--set", f"backbone={weights['vit']}")
    assert cli(*predict, "--set", f"backbone={moved}") == ""
    assert predictions(tmp_path) == predictions(run)


def test_damaged_and_newer_models_are_refused(tmp_path):
    *sources, (x, _) = blobs()
    S3DALC(method="warmup", warmup_steps=5).fit(sources, x).save(tmp_path)
    with (tmp_path / "model.safetensors").open("ab") as file:
        file.write(b"x")
    with pytest.raises(InputError, match="damaged"):
        S3DALC.load(tmp_path)
    (tmp_path / "model.json").write_text('{"format_version": 3}')
    with pytest.raises(InputError, match="Upgrade"):
        S3DALC.load(tmp_path)


def test_check_reports_without_training(domains, store, capsys):
    shutil.copy(domains / "a/red fox/red0.png", domains / "t/red fox/copy.png")
    arguments = ["check", "--source", domains / "a", "--target", domains / "t"]
    assert cli(*arguments) == ""
    (domains / "t/blue-jay/empty.png").touch()
    capsys.readouterr()
    assert "empty.png" in cli(*arguments)
    shown = capsys.readouterr().out
    assert re.search(r"red fox +8 +9", shown)
    assert "1 item(s) of t are also in a" in shown
    assert "empty.png: empty file" in shown
    assert not (store / "encoded").exists()


@pytest.mark.parametrize("labels", [np.array([10, 2, -1, 7]), np.array(["b", "a", "=c", "1"])])
def test_the_estimator_follows_scikit_learn(tmp_path, labels):
    *sources, (x, y) = [(x, labels[y]) for x, y in blobs()]
    estimator = clone(S3DALC(warmup_steps=60, adapt_steps=40)).set_params(tau=0.8).fit(sources, x)
    assert estimator.get_params()["tau"] == estimator.metrics_["settings"]["tau"] == 0.8
    assert estimator.score(x, y) > 0.9
    assert estimator.predict(x).dtype == labels.dtype
    assert (estimator.classes_[estimator.predict_proba(x).argmax(1)] == estimator.labels_).all()
    estimator.save(tmp_path / "saved")
    assert (S3DALC.load(tmp_path / "saved").predict(x) == estimator.predict(x)).all()
    with pytest.raises(InputError, match="width 64"):
        estimator.predict(x[:, :3])


def test_the_readmes_examples_run(tmp_path):
    """With the default backbone, so this one downloads SigLIP."""
    write_domains(tmp_path, ("studio", "shop", "phone", "more"), per_class=2)
    section = (ROOT / "README.md").read_text().split("## Your own data")[1].split("\n## ")[0]
    blocks = re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    commands = [line for kind, code in blocks if kind == "sh" for line in code.splitlines()]
    script = "\n".join(
        c.replace("s3dalc", "python -m s3dalc", 1) for c in commands if c.startswith("s3dalc")
    )
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment(), check=True)
    python("-c", next(code for kind, code in blocks if kind == "python"), cwd=tmp_path)
    assert (
        len(read_csv(tmp_path / "run/predictions.csv")) == len(read_csv(tmp_path / "more.csv")) == 6
    )
    assert (tmp_path / "run/model.onnx").exists()
    assert S3DALC.load(tmp_path / "model").classes_.tolist() == [
        "blue-jay",
        "green_frog",
        "red fox",
    ]
