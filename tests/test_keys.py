"""What is stale follows from the code, and dvc.yaml says the same."""

import pytest
import yaml

from helpers import ROOT
from s3dalc.config.experiment import Grid
from s3dalc.config.settings import Encoding, FineTuning, Settings, Warmup
from s3dalc.core.code import code_key, code_parts
from s3dalc.learning.registry import method_names
from s3dalc.report.shelf import folder_name, shelve

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]


@pytest.mark.parametrize(
    ("stage", "package"), [("features", "backbones"), ("warmup", "study"), ("adapt", "study")]
)
def test_a_stages_deps_are_the_folders_of_its_key(stage, package):
    deps = {ROOT / dep for dep in STAGES[stage]["deps"] if dep.startswith("src")}
    assert deps == set(code_parts(package))


def test_each_stage_watches_the_settings_that_decide_it():
    assert set(STAGES["features"]["params"]) == {*Encoding.names(), "cache_gb"}
    assert set(STAGES["warmup"]["params"]) >= {*Warmup.names(), *FineTuning.names()} - {"seed"}
    assert STAGES["adapt"]["params"] == [{"params.yaml": None}]
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    assert set(params) >= {*Grid.names(), *Settings.names()} - {"method", "seed"}


@pytest.mark.parametrize("name", ["moved", "run/moved", "moved/run"])
def test_a_key_over_a_missing_path_is_an_error(name):
    with pytest.raises(FileNotFoundError):
        code_key(name)


def test_a_methods_key_covers_its_bases_and_no_other_method():
    def parts(method):
        assert method in method_names()
        return [part.stem for part in code_parts(f"learning/methods/{method}")]

    assert parts("s3dalc_plus") == ["s3dalc", "s3dalc_plus", "warmup"]
    assert parts("dan") == ["dan"]


def test_report_folders_say_what_differs_and_never_collide():
    changes = {"backbone": "resnet50.tv_in1k", "tau": "0.7", "seeds": "[0,1]", "studies": "[]"}
    assert folder_name(changes) == "resnet50.tv_in1k,tau=0.7,seeds=0+1,studies=none"
    awkward = ["[a b]", "[a_b]", "[a/b]", "[../..]", "[é]", f"[{'x' * 300}]", f"[{'x' * 301}]"]
    names = {folder_name({"targets": value}) for value in awkward}
    assert len(names) == len(awkward)
    assert all(len(name) < 110 and "/" not in name for name in names)


def test_a_new_report_removes_only_the_last_ones_files(tmp_path):
    for name in ("first/tables/a.csv", "second/tables/b.csv", "shelf/tables/mine.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for report in ("first", "second"):
        shelve(tmp_path / report, tmp_path / "shelf")
    assert {file.name for file in tmp_path.glob("shelf/tables/*")} == {"b.csv", "mine.csv"}
