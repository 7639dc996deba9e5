"""The store is a cache: damage costs time, never a result, and prediction does without it."""

import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from damage import DAMAGE, damage_all, zero_the_middle
from helpers import ROOT, cli, environment, fit_arguments, predictions, write_domains
from s3dalc import S3DALC
from s3dalc.backbones import backbone
from s3dalc.config.datasets import find_dataset
from s3dalc.core.files import scratch_folder
from s3dalc.core.store import find_entry, new_entry, sweep_store
from s3dalc.data import rows
from s3dalc.data.catalogue.fetch import fetch
from s3dalc.report import run as run_report
from s3dalc.run import fitting


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_gives_the_same_fit(
    tmp_path, run, domains, quick, store, monkeypatch, damage
):
    arguments = fit_arguments(domains, tmp_path / "again", quick)
    with monkeypatch.context() as patched:  # leave checkpoints behind
        patched.setattr(run_report, "write_page", lambda *_, **__: open("/"))  # noqa: SIM115
        assert "training is kept" in cli(*arguments)
    assert damage_all(store, DAMAGE[damage]) == {
        "backbones",
        "checkpoints",
        "encoded",
        "files.sqlite",
    }
    assert cli(*arguments) == ""
    assert predictions(tmp_path / "again") == predictions(run)


def test_a_folder_that_loses_a_file_is_a_miss(store):
    with new_entry(store / "slot") as folder:
        folder.mkdir()
        for name in "ab":
            (folder / name).write_text(name)
    (find_entry(store / "slot") / "a").unlink()
    assert find_entry(store / "slot") is None
    assert not list((store / "slot").iterdir())


def test_a_damaged_dataset_is_unpacked_again(tmp_path):
    write_domains(tmp_path / "top", per_class=1)
    archive = shutil.make_archive(tmp_path / "copy", "tar", tmp_path / "top")
    dataset = find_dataset("office31", ROOT / "datasets")
    (folder,) = fetch(dataset, archive)
    image, inode = folder / "a/red fox/red0.png", folder.stat().st_ino
    content = image.read_bytes()
    os.utime(image, (0, 0))
    assert fetch(dataset, archive)[0].stat().st_ino == inode
    for harm in (image.unlink, lambda: image.write_bytes(zero_the_middle(content))):
        harm()
        fetch(dataset, archive)
        assert image.read_bytes() == content


def test_an_image_that_changes_after_the_scan_is_encoded_as_it_is(
    tmp_path, run, domains, quick, store, monkeypatch
):
    shutil.rmtree(store)
    image, choose = domains / "t/red fox/red0.png", fitting.choose_backbone
    red = image.read_bytes()
    with monkeypatch.context() as patched:
        blue = Image.new("RGB", (24, 24), (40, 60, 200))
        patched.setattr(fitting, "choose_backbone", lambda *a: blue.save(image) or choose(*a))
        assert cli(*fit_arguments(domains, tmp_path / "changed", quick)) == ""
    assert predictions(tmp_path / "changed")["red0"][0] == "blue-jay"
    image.write_bytes(red)
    assert cli(*fit_arguments(domains, tmp_path / "restored", quick)) == ""
    assert predictions(tmp_path / "restored") == predictions(run)


def test_what_a_killed_process_left_goes_and_live_work_stays(store):
    die = "from s3dalc.core.store import *\nwith new_entry(store_root() / 'runs/x'): os._exit(1)"
    subprocess.run([sys.executable, "-c", die], env=environment())
    (left,) = store.glob("runs/x/.*")
    (theirs := store / ".notes.tmp").touch()
    with scratch_folder(store / "runs/y") as live:
        sweep_store()
        assert (left.exists(), live.exists(), theirs.exists()) == (False, True, True)


@pytest.mark.parametrize("fewest", [1, 256])
def test_predict_needs_no_store(tmp_path, run, domains, monkeypatch, fewest):
    monkeypatch.setattr(backbone, "FEWEST_IMAGES_TO_CACHE", fewest)
    monkeypatch.setenv("S3DALC_STORE", str(run / "model.json" / "store"))  # not even for root
    assert cli("predict", run, domains / "t", "--out", tmp_path / "predictions.csv") == ""
    assert predictions(tmp_path) == predictions(run)


def test_small_predictions_skip_the_cache_and_large_ones_use_it(run, domains, store, monkeypatch):
    model, decoded, load = S3DALC.load(run), [], rows.load_pixels
    monkeypatch.setattr(rows, "load_pixels", lambda p, *rest: decoded.append(p) or load(p, *rest))
    with monkeypatch.context() as patched:
        patched.setattr(
            backbone, "encode_cached", lambda *_: pytest.fail("it grows with the store")
        )
        assert model.predict(domains / "t/red fox/red0.png").tolist() == ["red fox"]
    monkeypatch.setattr(backbone, "FEWEST_IMAGES_TO_CACHE", 24)
    assert len(model.predict(domains / "t")) == 24
    assert len(decoded) == 1
