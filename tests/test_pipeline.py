"""Real DVC and MLflow, on tiny data, in a copy of the project."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.torch import load_file
from torch.testing import assert_close

from damage import damage_all, zero_the_middle
from helpers import cli, fit_arguments, read_csv, write_domains
from project import TINY, Project, write_arrays
from server import serve


def test_the_life_of_an_experiment(tmp_path):
    data = write_arrays(tmp_path / "my domains", ["<b>x", "=1+1", "a|b", "$c_$"], rows=60)
    project = Project.new(tmp_path / "project", dataset=data, targets=["t"])

    output = project.run("dvc", "repro")
    assert "51 of 51 runs are due" in output
    folder, metrics = project.report(output), project.read("metrics.json")
    report = (folder / "README.md").read_text()
    assert "Single Best (oracle)" in report
    assert "within noise" in report
    assert "<b>" not in report.replace(r"\<", "") + (folder / "report.html").read_text()
    assert "'=1+1" in (folder / "tables/class_shares.csv").read_text()
    assert len(list(folder.glob("figures/*.png"))) == len(list(folder.glob("figures/*.pdf"))) == 8
    assert report.count("given features") == 1
    assert re.findall("^## (.*)", report, re.MULTILINE)[:2] == ["Findings", "Contents"]
    for table in folder.glob("tables/*.csv"):
        header = table.read_text().splitlines()[0].split(",")
        assert len(set(header)) == len(header)
    runs = {run.data.params["method"]: run for run in project.tracked()}
    assert len(project.tracked()) == len(project.tracked("summary")) == len(runs) == 13
    run = runs["s3dalc"]
    assert run.data.metrics["accuracy"] == pytest.approx(json.loads(metrics)["s3dalc"], abs=0.01)
    model = project.folder / "artifacts/models/t/s3dalc-seed0"
    labelled = read_csv(model / "predictions.csv")
    right = [row["label"].lstrip("'") for row in labelled] == np.load(f"{data}/t.npz")["y"]
    assert run.data.metrics["accuracy"] == pytest.approx(100 * right.mean(), abs=0.01)
    logged = {"selection_rate", "source_weight/b", "warmup_loss", "oracle_accuracy"}
    assert logged <= set(run.data.metrics)
    commit = project.run("git", "rev-parse", "HEAD").strip()
    assert run.data.tags["mlflow.source.git.commit"] == commit
    history = project.client().get_metric_history(run.info.run_id, "accuracy")
    assert [point.step for point in history] == [0, 5, 10]
    project.commit()

    # The command takes the same path as the pipeline.
    same = {name: TINY[name] for name in ("warmup_steps", "adapt_steps", "round_steps")}
    given = fit_arguments(Path(data), tmp_path / "fit", same, ("a.npz", "b.npz"), "t.npz")
    assert cli(*given) == ""
    for name in ("model.safetensors", "model.json", "predictions.csv"):
        ours = model.with_name("s3dalc_plus-seed0") / name
        assert (tmp_path / "fit" / name).read_bytes() == ours.read_bytes()

    assert "are due" not in project.run("dvc", "repro")
    assert project.run("git", "status", "--porcelain") == ""

    # The run at τ = 0.7 is a sweep point: only S³DA-LC+, three ablations and four shifts are new.
    output = project.run("dvc", "exp", "run", "--temp", "--name", "lower", "-S", "tau=0.7")
    assert "8 of 51 runs are due" in output
    assert "warm-ups are due" not in output
    assert "tau=0.7" in (project.report(output) / "README.md").read_text()
    shutil.rmtree(project.report(output))
    added = [
        r.data.params["tau"] for r in project.tracked() if r.data.tags["dvc_experiment"] == "lower"
    ]
    assert (added, len(project.tracked())) == (["0.7", "0.7"], 15)

    project.set(tau=1.5)
    output = project.run("dvc", "repro", succeeds=False)
    assert "tau is 1.5" in output
    assert "Traceback" not in output
    assert project.read("metrics.json") == metrics

    project.set(tau=0.9)
    damaged = damage_all(project.folder / ".store", zero_the_middle)
    assert damaged >= {"projections", "runs", "warmups"}
    assert "51 of 51 runs are due" in project.run("dvc", "repro", "--force")
    assert project.run("git", "status", "--porcelain") == ""

    project.folder = project.folder.rename(tmp_path / "moved")
    project.set(seeds=[0, 1], studies=[], workers=2)
    output = project.run("dvc", "repro")
    assert "1 of 2 warm-ups are due" in output
    assert "3 of 6 runs are due" in output
    assert len(project.tracked()) == 18
    assert all(project.client().list_artifacts(run.info.run_id) for run in project.tracked())
    assert not (tmp_path / "project").exists()
    diff = json.loads(project.run("dvc", "metrics", "diff", "--all", "--json"))["metrics.json"]
    for side, means in {"old": json.loads(metrics), "new": project.json("metrics.json")}.items():
        assert {method: values[side] for method, values in diff.items()} == means
    assert "index.html" in project.run("dvc", "plots", "show")


def test_an_ablation_leaves_the_committed_report_untouched(tmp_path):
    data = write_arrays(tmp_path / "data", rows=30)
    project = Project.new(tmp_path / "project", dataset=data, seeds="auto")
    # The tiny steps become the defaults, and the studies too costly to be.
    project.edit("src/s3dalc/study/plan.py", "BELOW = 50_000", "BELOW = 0")
    project.edit("src/s3dalc/config/settings.py", "STEPS = 20, 300", "STEPS = 20, 10")
    project.set(warmup_steps="auto", adapt_steps="auto", round_steps="auto")
    main = project.report(project.run("dvc", "repro"))
    assert main == project.folder / "reports/data"
    assert "differ from the defaults: none" in (main / "README.md").read_text()
    (main / "tables/notes.txt").write_text("mine")
    project.commit()
    changes = ["-S", "tau=0.7", "-S", "seeds=[1]", "-S", "workers=auto"]
    folder = project.report(project.run("dvc", "exp", "run", *changes))
    assert folder == main / "tau=0.7,seeds=1"
    assert "| tau | 0.7 | s3dalc, s3dalc_plus |" in (folder / "README.md").read_text()
    status = project.run("git", "status", "--porcelain", "reports")
    assert status == "?? reports/data/tau=0.7,seeds=1/\n"


def test_own_folders_with_an_unlabelled_domain_on_two_ranks(tmp_path, quick):
    data = write_domains(tmp_path / "digits")
    for file in list(data.glob("t/*/*")):
        file.rename(data / "t" / file.name)
    (data / "a/red fox").rename(data / "a/Red Fox")
    options = {"dataset": str(data), "methods": ["s3dalc_plus"], "studies": [], "ranks": 2}
    project = Project.new(tmp_path / "project", **quick | options)
    (project.folder / "reports/digits").mkdir(parents=True)
    (project.folder / "reports/digits/README.md").write_text("another dataset's")
    project.run("dvc", "repro")
    assert project.read("reports/digits/README.md") == "another dataset's"
    (report,) = project.folder.glob("reports/digits-*/*/README.md")
    assert "No labels, so no accuracy, for t" in report.read_text()
    model = project.folder / "artifacts/models/t/s3dalc_plus-seed0"
    assert quick["backbone"] not in (model / "model.json").read_text()
    rows = read_csv(model / "predictions.csv")
    assert [row["label"][:3].lower() for row in rows] == [row["path"][2:5] for row in rows]
    assert cli("predict", model, data / "t", "--out", tmp_path / "again.csv") == ""
    assert [row["label"] for row in read_csv(tmp_path / "again.csv")] == [
        row["label"] for row in rows
    ]


def office31_files(folder):
    write_domains(folder / "raw", ("amazon", "dslr", "webcam"), per_class=3, suffix="jpg")
    for name in ("amazon", "dslr", "webcam"):
        shutil.copytree(folder / "raw" / name, folder / "top" / name / "images")
    shutil.make_archive(folder / "domain_adaptation_images", "gztar", folder / "top")


def office_home_files(folder):
    names = ("Art", "Clipart", "Product", "Real World")
    write_domains(folder / "top/OfficeHomeDataset_10072016", names, per_class=3, suffix="jpg")
    shutil.make_archive(folder / "OfficeHomeDataset_10072016", "zip", folder / "top")


def domainnet_files(folder):
    names = ("clipart", "infograph", "painting", "quickdraw", "real", "sketch")
    colours = {"zebra": (200, 0, 0), "The_Eiffel_Tower": (0, 200, 0), "t-shirt": (0, 0, 200)}
    write_domains(folder / "top", names, 3, colours, "jpg")
    for name in names:
        shutil.make_archive(folder / name, "zip", folder / "top", name)
        for split, numbers, missing in (("train", (0, 1), "t-shirt"), ("test", (2,), "zebra")):
            lines = [
                f"{name}/{label}/{label[:3]}{number}.jpg {index}\n"
                for index, label in enumerate(colours)  # not the folders' sorted order
                for number in numbers
                if (name, label) != ("painting", missing)
            ]
            (folder / f"{name}_{split}.txt").write_text("".join(lines))


@pytest.mark.parametrize(
    ("name", "make_files", "target", "counts"),
    [
        ("office31", office31_files, "dslr", [3, 3, 3]),
        ("office_home", office_home_files, "Real_World", [3, 3, 3]),
        ("domainnet", domainnet_files, "painting", [2, 0, 2]),
    ],
)
def test_the_paper_recipe_on_each_benchmarks_layout(
    tmp_path, quick, name, make_files, target, counts
):
    make_files(tmp_path / "served")
    options = {"dataset": name, "recipe": "paper", "targets": [target], "methods": ["s3dalc"]}
    steps = {"warmup_steps": 3, "adapt_steps": 4, "round_steps": "auto", "score_steps": 1}
    cache = {"cache_gb": 0} if name == "domainnet" else {}
    project = Project.new(tmp_path / "project", **quick | options | steps | cache)
    described = yaml.safe_load(project.read(f"datasets/{name}.yaml")) | {"gigabytes": 0.001}
    files = {f["name"]: (tmp_path / "served" / f["name"]).read_bytes() for f in described["files"]}
    with serve(files) as server:
        for file in described["files"]:
            file["urls"] = [f"{server.url}/{file['name']}"]
            file["md5"] = hashlib.md5(files[file["name"]]).hexdigest()
        (project.folder / f"datasets/{name}.yaml").write_text(
            yaml.safe_dump(described, sort_keys=False)
        )
        project.run("dvc", "repro")
    assert len(server.starts) == len(files)

    (result,) = json.loads(project.read("artifacts/results.json"))["runs"].values()
    assert sorted(result["counts"]["true"]) == sorted(counts)
    by_round = [point["accuracy"] for point in result["curve"]]
    assert len(by_round) == 5
    assert result["scores"]["accuracy"] == by_round[-1]
    assert result["scores"]["oracle_accuracy"] == max(by_round)
    assert (result["settings"]["neck"], result["settings"]["target_loss"]) == ("paper", "per_head")
    report = next(project.folder.glob(f"reports/{name}_*/recipe=paper*/README.md")).read_text()
    assert "| S³DA-LC | oracle |" in report
    assert ("on the test lists" in report) == (name == "domainnet")
    if name == "office31":  # Adam's state passes through the store as it does in memory
        same = quick | steps | {"recipe": "paper", "batch_size": 31}
        raw, ours = tmp_path / "served/raw", project.folder / "artifacts/models/dslr/s3dalc-seed0"
        assert cli(*fit_arguments(raw, tmp_path / "fit", same, ("amazon", "webcam"), "dslr")) == ""
        assert_close(*(load_file(run / "model.safetensors") for run in (ours, tmp_path / "fit")))
    (run,) = project.tracked()  # logged live, then finished
    steps = [m.step for m in project.client().get_metric_history(run.info.run_id, "accuracy")]
    assert (run.info.status, steps) == ("FINISHED", [point["step"] for point in result["curve"]])
