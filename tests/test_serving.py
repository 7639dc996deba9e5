"""Predicting for a program: images in memory, several labels, and MLflow's server."""

import base64
import io
import re
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import requests
from PIL import Image

from helpers import ROOT, blobs, cli, environment, python, read_csv
from s3dalc import S3DALC, InputError
from server import free_port, is_up


def test_images_in_memory_are_labelled_as_their_files_are(run, domains):
    model, files = S3DALC.load(run, precision="fp32"), sorted((domains / "t").rglob("*.png"))
    expected, arrays = model.predict_proba(files), [np.asarray(Image.open(f)) for f in files]
    forms = [map(Image.open, files), (f.read_bytes() for f in files), arrays]
    for given in (*map(list, forms), np.stack(arrays)):
        assert np.array_equal(model.predict_proba(given), expected)
        assert model.predict_proba(given[0]) == pytest.approx(expected[:1], abs=1e-3)


def test_an_open_image_is_turned_and_flattened_as_its_file_is(run):
    model, exif = S3DALC.load(run), Image.Exif()
    exif[274] = 6
    pixels = np.random.default_rng(0).integers(256, size=(20, 30, 4), dtype=np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), "png", exif=exif)
    classifier = model.classifier_

    def seen(image):
        return next(classifier.backbone.batches(model._read(image)[1]))

    assert seen(Image.open(file)).equal(seen(file.getvalue()))
    assert seen(np.rot90(pixels, -1)).equal(seen(file.getvalue()))
    assert not seen(pixels).equal(seen(file.getvalue()))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros((8, 8, 3)), "float64 of shape"),
        (np.zeros((2, 3, 8, 8), np.uint8), "with 1, 3 or 4 channels"),
        (b"not an image", "image 0: not in a readable image format"),
        (b"", "image 0"),
    ],
)
def test_what_is_no_image_is_refused(run, given, cause):
    with pytest.raises(InputError, match=cause):
        S3DALC.load(run).predict(given)


def test_bytes_are_features_to_a_model_of_features():
    *sources, (x, y) = [((20 * x + 128).clip(0, 255).astype(np.uint8), y) for x, y in blobs()]
    assert np.mean(S3DALC(warmup_steps=60, adapt_steps=20).fit(sources, x).predict(x) == y) > 0.9


def test_top_gives_further_labels(tmp_path, run, domains, capsys):
    predict = "predict", run, domains / "t", "--out", tmp_path / "top.csv"
    assert cli(*predict, "--top", 3) == ""
    assert "100.0% of 24 labelled items are right" in capsys.readouterr().out
    for row, fitted in zip(read_csv(predict[-1]), read_csv(run / "predictions.csv"), strict=True):
        assert row["label"] == fitted["label"]
        assert len({row["label"], row["label_2"], row["label_3"]}) == 3
        chances = [float(row[f"confidence{end}"]) for end in ("", "_2", "_3")]
        assert chances == sorted(chances, reverse=True) and sum(chances) < 1.001
    assert cli(*predict) == ""
    assert list(read_csv(predict[-1])[0]) == ["path", "label", "confidence"]
    assert "expected 1 to 3" in cli(*predict, "--top", 4)


def test_the_manuals_model_is_registered_and_served(tmp_path, run, domains, monkeypatch):
    section = (ROOT / "docs/serving.md").read_text().split("## MLflow")[1].split("\n## ")[0]
    register, serve, ask = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    port, file = free_port(), next((domains / "t/red fox").iterdir())
    (tmp_path / "photo.jpg").write_bytes(file.read_bytes())
    python("-c", register, cwd=tmp_path)
    assert not list(tmp_path.glob("mlruns/**/report.html"))
    command = serve.replace("5001", str(port)).replace("mlflow ", f"{sys.executable} -m mlflow ")
    options = {"cwd": tmp_path, "env": environment(), "stderr": subprocess.DEVNULL}
    server, url = psutil.Popen(["bash", "-c", command], **options), f"http://127.0.0.1:{port}"
    try:
        while not is_up(url):
            assert server.poll() is None
            time.sleep(0.2)
        answer = python("-c", ask.replace("5001", str(port)), cwd=tmp_path).stdout
        confidence = S3DALC.load(run).predict_top(file)[1].item()
        assert "'label': 'red fox'" in answer
        assert float(re.search(r"'confidence': ([\d.]+)", answer)[1]) == pytest.approx(confidence)
        by_name = {"dataframe_records": [{"image": base64.b64encode(bytes(file)).decode()}]}
        assert not requests.post(f"{url}/invocations", json=by_name).ok
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()
