"""Other systems' traps, as far as they can be staged here; too little memory; Ctrl-C."""

import logging
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from helpers import blobs, cli, environment, fit_arguments, python, warmed_up
from s3dalc import S3DALC, InputError
from s3dalc.backbones.backbone import load_backbone
from s3dalc.backbones.weights import identify
from s3dalc.core import hardware, process, room
from s3dalc.core.hardware import Hardware, pick_hardware
from s3dalc.learning import loop
from s3dalc.learning.checkpoint import Checkpoint, Progress
from s3dalc.learning.registry import method_class
from s3dalc.run import training


@pytest.fixture
def one_gpu_without_kernels(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(hardware.torch, "ones", ones)


def test_a_gpu_that_torch_cannot_use(one_gpu_without_kernels, capsys):
    assert pick_hardware().device.type == "cpu"
    assert "no kernel image" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"no kernel image.*device=cpu"):
        pick_hardware("cuda")


def test_more_ranks_than_gpus(one_gpu_without_kernels, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(InputError, match="2 ranks need a GPU each, and there are 1"):
        pick_hardware()
    assert pick_hardware("cpu").device.type == "cpu"


def test_mps_gets_no_channels_last(weights, monkeypatch):
    on_mps = Hardware(torch.device("mps"), "fp32").memory_format
    monkeypatch.setattr(Hardware, "memory_format", on_mps)
    monkeypatch.setattr(torch.Tensor, "is_mps", True, raising=False)
    top = load_backbone(identify(weights["resnet"], 32), "all", pick_hardware("cpu")).top
    layouts = []
    for layer in top.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.register_forward_pre_hook(lambda _, maps: layouts.append(maps[0].is_contiguous()))
    top(torch.zeros(2, 32, 32, 3))
    assert set(layouts) == {True}


def test_compile_is_chosen_only_with_triton(monkeypatch):
    def compiles(triton, **given):
        model, task, settings = warmed_up(blobs(), method="s3dalc", warmup_steps=1)
        model.top.append(torch.nn.Linear(64, 64))
        model.hardware = SimpleNamespace(device=torch.device("cuda"))
        compiled = []
        monkeypatch.setattr(loop, "find_spec", lambda _: triton)
        monkeypatch.setattr(torch, "compile", lambda *a, **_: compiled.append(a))
        method = method_class("s3dalc")(model, task, replace(settings, **given))
        monkeypatch.setattr(method, "to", lambda _: method)
        loop.prepare(method, loop.Phase("long", 10**5, 10, 1))
        return bool(compiled)

    assert (compiles(True), compiles(None)) == (True, False)
    with pytest.raises(InputError, match="Triton"):
        compiles(None, compile=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of mapped files")
def test_a_restored_checkpoint_is_not_left_mapped(tmp_path):
    checkpoint = Checkpoint(tmp_path / "slot", 0)
    method = method_class("warmup")(*warmed_up(blobs(), warmup_steps=1))
    checkpoint.save(method, Progress(1, 0, 2, rounds=[{"step": torch.ones(1)}]))
    progress = checkpoint.restore(method)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert progress.rounds == [{"step": 1}]


def test_the_python_class_leaves_its_host_alone(domains, quick, monkeypatch):
    monkeypatch.setattr(process, "_is_ours", False)
    monkeypatch.setattr(process, "ctypes", None)  # any call to the allocator would fail
    logger = logging.getLogger("timm.models._builder")
    monkeypatch.setattr(logger, "level", logging.CRITICAL)
    S3DALC(**quick, trainable=1).fit([domains / "a"], domains / "t")
    assert (logger.level, torch.backends.cudnn.benchmark) == (logging.CRITICAL, False)


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc is tuned")
@pytest.mark.parametrize(("free", "keeps"), [(1e15, True), (1e8, False)])
def test_fine_tuning_keeps_large_blocks_only_with_memory_to_spare(
    domains, quick, monkeypatch, free, keeps
):
    tuned = {}
    monkeypatch.setattr(process, "_is_ours", True)
    monkeypatch.setattr(process, "_tune_malloc", tuned.update)
    monkeypatch.setattr(process, "free_memory", lambda: free)
    S3DALC(**quick).fit([domains / "a"], domains / "t")
    assert not tuned
    S3DALC(**quick, trainable=1).fit([domains / "a"], domains / "t")
    assert (process.M_MMAP_MAX in tuned) == keeps


def test_a_command_ends_with_its_own_last_line(run, domains):
    done = python("-m", "s3dalc", "predict", run, domains / "t", "--out", run.parent / "more.csv")
    assert "leaked" not in done.stderr
    assert "Device: " in done.stderr


def test_every_command_names_its_device(tmp_path, capsys, run, domains):
    assert cli("predict", run, domains / "t", "--out", tmp_path / "x.csv") == ""
    assert cli("export", run) == ""
    assert capsys.readouterr().err.count("Device: ") == 3


@pytest.mark.parametrize(
    ("method", "classes", "free"), [("s3dalc_plus", 20_000, 12e9), ("s3dalc", 2000, 2e9)]
)
def test_what_memory_cannot_hold_is_refused_before_training(monkeypatch, method, classes, free):
    monkeypatch.setattr(room, "free_memory", lambda: free)
    monkeypatch.setattr(training.Training, "warm_up", lambda *_: pytest.fail("it trained"))
    x = np.random.default_rng(0).random((220_000, 2))
    with pytest.raises(InputError, match=rf"{classes:,} classes needs about .* GB of memory"):
        S3DALC(method=method).fit([(x[:20_000], np.arange(20_000) % classes)], x[20_000:])


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_a_failed_allocation_is_one_message(tmp_path, domains, quick, monkeypatch, allocate):
    monkeypatch.setattr(training.Training, "warm_up", lambda *_: allocate(2**55))
    assert "out of memory" in cli(*fit_arguments(domains, tmp_path / "run", quick))


def test_ctrl_c_says_so(tmp_path, domains, quick, store):
    endless = quick | {"warmup_steps": 10**5, "checkpoint_seconds": 0}
    arguments = map(str, fit_arguments(domains, tmp_path / "run", endless))
    with subprocess.Popen(
        [sys.executable, "-m", "s3dalc", *arguments],
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        while not list(store.glob("checkpoints/*")):
            assert child.poll() is None
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        said = child.communicate()[1]
    assert child.returncode == 130
    assert "Interrupted" in said
    assert "Traceback" not in said
