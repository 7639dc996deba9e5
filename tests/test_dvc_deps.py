"""dvc.yaml must name all the code and parameters that can change a stage's outputs."""

import ast
from pathlib import Path

import pytest
import yaml

from s3dalc.config.experiment import Grid, split_params
from s3dalc.config.parsing import names_of
from s3dalc.config.settings import Settings

ROOT = Path(__file__).parents[1]
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
LOADED_BY_NAME = {
    "warmup": ["s3dalc.study.jobs"],
    "adapt": [
        "s3dalc.study.jobs",
        "s3dalc.study.projection",
        *(f"s3dalc.methods.{file.stem}" for file in (ROOT / "src/s3dalc/methods").glob("*.py")),
    ],
}
# These change how the work is done, never its result.
WITHOUT_EFFECT = {"workers", "checkpoint_seconds", "compile"}


def file_of(module):
    base = (ROOT if module.startswith("stages") else ROOT / "src") / module.replace(".", "/")
    return next((f for f in (base.with_suffix(".py"), base / "__init__.py") if f.is_file()), None)


def imported_files(modules):
    seen, pending = set(), list(modules)
    while pending:
        file = file_of(pending.pop())
        if file is None or file in seen or file == ROOT / "src/s3dalc/__init__.py":
            continue
        seen.add(file)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                pending += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return {file.relative_to(ROOT) for file in seen}


@pytest.mark.parametrize(
    "name", [n for n, stage in STAGES.items() if "always_changed" not in stage]
)
def test_deps_cover_what_the_stage_imports(name):
    deps = [Path(dep) for dep in STAGES[name]["deps"]]
    files = imported_files([f"stages.{name}", *LOADED_BY_NAME.get(name, [])])
    assert len(files) > 5
    assert sorted(str(f) for f in files if not any(f.is_relative_to(dep) for dep in deps)) == []


def test_every_parameter_is_in_params_yaml_and_reruns_a_stage():
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    split_params(params)
    assert set(params) == {*names_of(Grid), *names_of(Settings)} - {"method", "seed"}
    watched = {name for stage in STAGES.values() for name in stage.get("params", [])}
    assert set(params) - watched == WITHOUT_EFFECT
