"""No command loses a user's file, and nothing that is shared gives the machine away."""

import errno
import os
import shutil
import stat
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, blobs, cli, fit_arguments, predictions, python, read_csv
from s3dalc import S3DALC, InputError
from s3dalc.core import sheets
from s3dalc.learning import loop, phases
from s3dalc.report import run as run_report
from stock_weights import write_stock_weights

FEATURES = ROOT / "tests/format1/features"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def rows(tmp_path):
    return shutil.copy(FEATURES / "expected.npz", tmp_path / "rows.npz")


@pytest.mark.parametrize("command", ["predict", "export"])
def test_only_a_commands_own_output_is_replaced_unasked(tmp_path, run, domains, command):
    arguments = [command, run, *([domains / "t"] if command == "predict" else [])]
    theirs = {
        "labels.csv": b"path,label\na.png,cat\n",
        "corrected.csv": b"path,label,confidence\r\na.png,cat,0.5\r\n",
        "annotated.csv": b"path,label,confidence\na.png,cat,0.5000,checked\n",
        "other.onnx": onnx.helper.make_model(onnx.GraphProto()).SerializeToString(),
    }
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    np.savez(tmp_path / "training.npz", x=np.eye(2))
    before = contents(tmp_path)
    files = [
        *theirs,
        "training.npz",
        "run/metrics.json",
        "run/predictions.csv",
        "data/a/red fox/red0.png",
    ]
    for name in files:
        assert "--overwrite" in cli(*arguments, "--out", tmp_path / name)
    assert contents(tmp_path) == before
    assert cli(*arguments, "--out", tmp_path / "labels.csv", "--overwrite") == ""
    assert (tmp_path / "labels.csv").read_bytes() != theirs["labels.csv"]
    assert cli(*arguments, "--out", tmp_path / "labels.csv") == ""


def test_an_input_is_never_replaced(tmp_path, domains, quick):
    backbone, run = shutil.copy(quick["backbone"], tmp_path), tmp_path / "run"
    assert cli(*fit_arguments(domains, run, quick | {"backbone": backbone})) == ""
    image = domains / "t/red fox/red0.png"
    (tmp_path / "soft").symlink_to(image)
    (tmp_path / "hard").hardlink_to(image)
    before = contents(run) | contents(domains)
    of_model = [run / "model.json", run / "model.safetensors", backbone]
    for out in (image, tmp_path / "soft", tmp_path / "hard", *of_model):
        assert "also an input" in cli("predict", run, domains / "t", "--out", out, "--overwrite")
    for out in of_model:
        assert "also an input" in cli("export", run, "--out", out, "--overwrite")
    refit = fit_arguments(domains, run, quick, target=run / "predictions.csv")
    assert "also an input" in cli(*refit, "--overwrite")
    assert contents(run) | contents(domains) == before


def test_a_fit_spares_its_own_backbone(tmp_path, domains, quick):
    hub = tmp_path / "hf"
    hub.mkdir()
    own = quick | {"backbone": shutil.copy(quick["backbone"], hub / "model.safetensors")}
    (hub / "config.json").write_text('{"architecture": "test_resnet"}')
    before = contents(hub)
    assert "also an input" in cli(*fit_arguments(domains, hub, own), "--overwrite")
    with pytest.raises(InputError, match="also an input"):
        S3DALC(**own).fit([domains / "a"], domains / "t").save(hub, overwrite=True)
    assert contents(hub) == before


def test_links_and_pipes_are_written_through(tmp_path, rows):
    def predict(name):
        assert cli("predict", FEATURES, rows, "--out", tmp_path / name) == ""

    predict("plain")
    expected = (tmp_path / "plain").read_text()
    (tmp_path / "soft").symlink_to("behind")
    (tmp_path / "twin").touch()
    (tmp_path / "hard").hardlink_to(tmp_path / "twin")
    os.mkfifo(tmp_path / "pipe")
    piped = []
    reader = threading.Thread(
        target=lambda: piped.append((tmp_path / "pipe").read_text()), daemon=True
    )
    reader.start()
    for name in ("soft", "soft", "hard", "pipe"):
        predict(name)
    reader.join(10)
    assert [(tmp_path / name).read_text() for name in ("behind", "twin")] + piped == [expected] * 3
    assert (tmp_path / "soft").is_symlink()
    assert (tmp_path / "pipe").is_fifo()
    assert (
        python("-m", "s3dalc", "predict", FEATURES, rows, "--out", "/dev/stdout").stdout == expected
    )


def test_save_removes_only_what_describes_a_replaced_model(tmp_path, run):
    assert cli("export", run) == ""
    before = contents(run)
    S3DALC.load(run).save(run, overwrite=True)
    assert contents(run) == before

    project = tmp_path / "project"
    project.mkdir()
    for name in ("metrics.json", "report.html", "predictions.csv", "model.onnx"):
        (project / name).write_text("mine")
    mine, other = contents(project), S3DALC.load(FEATURES)
    S3DALC.load(run).save(project)
    other.save(project, overwrite=True)
    assert mine.items() <= contents(project).items()
    other.save(run, overwrite=True)
    assert {file.name for file in run.iterdir()} == {"model.json", "model.safetensors"}


def test_a_format_1_run_keeps_its_files_when_saved_over_itself(tmp_path):
    run = shutil.copytree(ROOT / "tests/format1/last_block", tmp_path / "run")
    before = set(contents(run))
    S3DALC.load(run, write_stock_weights("test_vit", tmp_path)).save(run, overwrite=True)
    assert set(contents(run)) == before


def test_an_export_goes_with_its_model(run, domains, quick):
    assert cli("export", run) == ""
    assert cli(*fit_arguments(domains, run, quick | {"seed": 1}), "--overwrite") == ""
    assert not (run / "model.onnx").exists()


def test_a_place_that_cannot_be_written_is_refused_first(
    tmp_path, domains, quick, store, monkeypatch
):
    (tmp_path / "link").symlink_to(tmp_path / "unmounted/run")
    (tmp_path / "file").touch()
    (tmp_path / "taken/report.html").mkdir(parents=True)
    for out, cause in {
        "link": "link",
        "link/run": "link",
        "file/run": "a file",
        "taken": "a folder",
    }.items():
        assert cause in cli(*fit_arguments(domains, tmp_path / out, quick), "--overwrite")
    assert "link" in cli("predict", FEATURES, domains / "t", "--out", tmp_path / "link")
    full = shutil.disk_usage(tmp_path)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert "Make room" in cli(*fit_arguments(domains, tmp_path / "run", quick))
    assert not store.exists()


@pytest.mark.parametrize("trainable", ["none", "all"])
def test_training_survives_a_failure_to_write(
    tmp_path, domains, quick, store, monkeypatch, trainable
):
    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    chosen = quick | {"trainable": trainable, "batch_size": 6}
    assert cli(*fit_arguments(domains, tmp_path / "whole", chosen)) == ""
    with monkeypatch.context() as patched:
        patched.setattr(run_report, "write_page", full_disk)
        assert "training is kept" in cli(*fit_arguments(domains, tmp_path / "run", chosen))
    monkeypatch.setattr(loop, "round_batches", lambda *_: pytest.fail("it trained again"))
    assert cli(*fit_arguments(domains, tmp_path / "run", chosen)) == ""
    assert predictions(tmp_path / "run") == predictions(tmp_path / "whole")
    assert not list(store.glob("checkpoints/*"))


def test_a_target_deleted_during_training_is_still_labelled(tmp_path, domains, quick, monkeypatch):
    adapt = phases.adapt
    monkeypatch.setattr(phases, "adapt", lambda *a: shutil.rmtree(domains / "t") or adapt(*a))
    assert cli(*fit_arguments(domains, tmp_path / "run", quick)) == ""
    assert len(predictions(tmp_path / "run")) == 24


@pytest.mark.parametrize("option", ["--target", "--out"])
def test_an_option_that_takes_one_path_refuses_two(tmp_path, domains, quick, option):
    arguments = fit_arguments(domains, tmp_path / "run", quick)
    assert f"{option} is given more than once" in cli(*arguments, option, domains / "b")


def test_an_export_holds_no_path_and_suits_old_runtimes(tmp_path, run):
    assert cli("export", run) == ""
    content = (run / "model.onnx").read_bytes()
    for path in (ROOT, tmp_path, sys.prefix, "site-packages", '.py"'):
        assert os.fsencode(path) not in content
    model = onnx.load_from_string(content)
    onnx.checker.check_model(model, full_check=True)
    # The most that onnxruntime 1.17 takes.
    assert model.ir_version <= 9
    assert [(o.domain, o.version <= 20) for o in model.opset_import] == [("", True)]


def test_a_local_backbone_is_found_but_its_home_is_not_told(
    tmp_path, domains, quick, store, monkeypatch
):
    home = tmp_path / "some_user"
    (home / "weights").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    for place, run in ((home / "weights", tmp_path / "first"), (tmp_path, tmp_path / "second")):
        backbone = shutil.copy(quick["backbone"], place)
        assert cli(*fit_arguments(domains, run, quick | {"backbone": backbone})) == ""
        described = (run / "model.json").read_text()
        assert home.name not in described
        assert str(tmp_path) not in described
        moved = shutil.copytree(run, tmp_path / "far/away" / run.name)
        assert S3DALC.load(moved).get_params()["backbone"] == backbone
        shutil.rmtree(store)
        assert S3DALC.load(run).get_params()["backbone"] == backbone


def test_every_file_has_the_umasks_mode(tmp_path, domains, quick):
    before = os.umask(0o027)
    try:
        assert cli(*fit_arguments(domains, tmp_path / "run", quick)) == ""
    finally:
        os.umask(before)
    files = [*contents(tmp_path / "run"), *(tmp_path / "store").glob("encoded/*/*")]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o640}


def test_control_characters_split_no_row_and_reach_no_terminal(tmp_path, run, domains):
    names = ["a\rb.png", "a\nb.png", "a\x1b[2Jb.png", "a\x0bb.png", 'a"b;c.png']
    (tmp_path / "odd").mkdir()
    for name in names:
        shutil.copy(domains / "t/red fox/red0.png", tmp_path / "odd" / name)
    for data, out in (("odd", "first.csv"), ("first.csv", "second.csv")):
        assert cli("predict", run, tmp_path / data, "--out", tmp_path / out) == ""
        assert [Path(row["path"]).name for row in read_csv(tmp_path / out)] == sorted(names)
    (tmp_path / "odd" / names[2]).write_bytes(b"")
    assert r"a\x1b[2Jb.png" in cli("predict", run, tmp_path / "odd", "--out", tmp_path / "x.csv")


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.lists(st.text('a,;"\r\n\t=\x85 ', min_size=1), min_size=1, max_size=4))
def test_any_name_is_one_row(tmp_path_factory, names):
    file = tmp_path_factory.getbasetemp() / "names.csv"
    sheets.write_items(file, names, {"label": ["c"] * len(names), "confidence": [1.0] * len(names)})
    assert [row["path"].removeprefix("./") for row in read_csv(file)] == names
    assert sheets.holds_predictions(file)


def test_a_partly_labelled_target_says_how_many_were_scored(tmp_path, capsys):
    (xa, ya), _, (x, y) = blobs()
    np.savez(tmp_path / "a.npz", x=xa, y=ya)
    np.savez(tmp_path / "t.npz", x=x, y=np.where(np.arange(240) < 30, y, -1))
    assert cli(*fit_arguments(tmp_path, tmp_path / "run", {}, ["a.npz"], "t.npz")) == ""
    right = np.mean(
        [int(row["label"]) for row in read_csv(tmp_path / "run/predictions.csv")][:30] == y[:30]
    )
    assert f"Only 30 had a label to be scored against, and {right:.1%}" in capsys.readouterr().out
    assert "Only 30 of them have a label" in (tmp_path / "run/report.html").read_text()
