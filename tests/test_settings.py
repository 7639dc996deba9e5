from unittest.mock import Mock

import pytest
import yaml

from helpers import ROOT
from s3dalc import InputError
from s3dalc.config.experiment import Experiment
from s3dalc.learning.registry import resolve
from s3dalc.run.run import Run
from s3dalc.study.plan import check_methods
from s3dalc.study.workers import workers_that_fit


def experiment(**changes):
    params = yaml.safe_load((ROOT / "params.yaml").read_text()) | changes
    check_methods(read := Experiment.read(params, ROOT / "datasets"))
    return read


def test_numbers_as_yaml_and_shells_give_them():
    settings = resolve(yaml.safe_load("{lr: 1e-5, tau: 1, warmup_steps: 1e3, trainable: '2'}"))
    assert (settings.lr, settings.tau, settings.warmup_steps, settings.trainable) == (
        1e-5,
        1,
        1000,
        2,
    )
    assert experiment(seeds="0, 3").grid.seeds == experiment(seeds=[0, 3, 3]).grid.seeds == (0, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tau": 1.5}, "tau is 1.5; expected a number from 0 to 1"),
        ({"tau": "nan"}, "tau is 'nan'"),
        ({"tau": True}, "tau is True"),
        ({"batch_size": 2.5}, "whole number"),
        ({"tua": 1}, "unknown parameter tua. Choose from: .* tau"),
        ({"methods": ["dann"]}, "one of caida, can, coral, dan, .*s3dalc_plus"),
        ({"baseline_weight": -1}, "baseline_weight is -1"),
        ({"seed": 1}, "a list of seeds"),
        ({"seeds": []}, "seeds is"),
        ({"trainable": "some"}, "none, all, or a whole number"),
        ({"dataset": "ofice"}, "digits, domainnet, office31, office_home, pacs"),
    ],
)
def test_a_bad_value_is_named_with_the_valid_ones(change, message):
    with pytest.raises(InputError, match=message):
        experiment(**change)


@pytest.mark.parametrize(
    ("dataset", "target", "batch", "warmup", "total", "backbone"),
    [
        ("office31", "amazon", 31, 1000, 10_000, "resnet50"),
        ("office_home", "Art", 32, 4000, 30_000, "resnet50"),
        ("office_home", "Product", 32, 10_000, 30_000, "resnet50"),
        ("domainnet", "clipart", 24, 100_000, 300_000, "resnet101"),
        ("domainnet", "quickdraw", 24, 60_000, 300_000, "resnet101"),
        ("domainnet", "sketch", 24, 80_000, 300_000, "resnet101"),
    ],
)
def test_the_paper_recipe_is_one_parameter(dataset, target, batch, warmup, total, backbone):
    s = resolve(experiment(dataset=dataset, recipe="paper").chosen(target))
    assert (s.batch_size, s.warmup_steps, s.warmup_steps + s.adapt_steps) == (batch, warmup, total)
    assert (s.backbone, s.trainable, s.lr, s.backbone_lr) == (
        f"{backbone}.tv2_in1k",
        "all",
        1e-5,
        1e-6,
    )


def test_what_the_user_gives_wins_over_the_recipe():
    chosen = experiment(dataset="office_home", recipe="paper", warmup_steps=7, trainable="none")
    assert (chosen.chosen("Product")["warmup_steps"], chosen.settings.trainable) == (7, "none")


def test_training_follows_the_size_of_the_data():
    small, large = (resolve({}).sized([rows], rows, 10, 384) for rows in (100, 100_000))
    assert (small.adapt_steps, large.adapt_steps, large.warmup_steps) == (300, 5125, 5125)
    tuned = (resolve({"trainable": 1}).sized([rows], rows, 10, 384) for rows in (24, 128, 1000))
    assert [settings.adapt_steps for settings in tuned] == [100, 200, 300]


def test_a_key_changes_only_with_what_its_method_reads():
    def key(**given):
        return Run(resolve(given), "sources", "target").key

    assert key(method="dan") == key(method="dan", tau=0.7) != key(method="dan", lr=0.1)
    assert key(method="s3dalc") == key(method="s3dalc", checkpoint_seconds=1)
    assert key(method="s3dalc") != key(method="s3dalc", tau=0.7)
    assert key(method="warmup") == key(method="warmup", adapt_steps=5)


@pytest.mark.parametrize(("gigabytes", "workers"), [(1, 1), (8, 4), (100, 16)])
def test_default_workers_fit_in_memory(monkeypatch, gigabytes, workers):
    monkeypatch.setattr("s3dalc.study.workers.cpu_count", lambda: 16)
    monkeypatch.setattr(
        "s3dalc.study.workers.virtual_memory", lambda: Mock(available=gigabytes * 10**9)
    )
    assert workers_that_fit() == workers
