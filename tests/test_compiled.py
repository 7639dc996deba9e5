"""A wholly frozen backbone on a CPU, which OpenVINO compiles."""

import pickle
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import python
from networks import as_timm_computes, randomised
from s3dalc import S3DALC, InputError
from s3dalc.backbones import blobs, conversion, engines, hub
from s3dalc.backbones.backbone import load_backbone
from s3dalc.backbones.compiled import Compiled, options
from s3dalc.backbones.int8 import quantise
from s3dalc.backbones.runtime import core, ops, ov
from s3dalc.backbones.weights import identify
from s3dalc.core import hardware
from s3dalc.core.hardware import pick_hardware
from s3dalc.data.rows import ImageFiles
from s3dalc.run.export import export_onnx

PIXELS = torch.randint(256, (37, 160, 160, 3), generator=torch.Generator().manual_seed(0)).byte()
SHORT = {"image_size": 96, "device": "cpu", "warmup_steps": 20, "adapt_steps": 20}


def encoder_of(file, precision="fp32", side=160):
    return load_backbone(identify(file, side), "none", pick_hardware("cpu", precision)).encoder


def error(found, expected):
    return float((found - expected.detach()).norm() / expected.detach().norm())


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_vit3", "test_convnext"])
def test_it_computes_what_timm_does_whatever_the_batch(tmp_path, monkeypatch, name):
    monkeypatch.setattr(engines, "FEWEST_WEIGHTS", 0)
    net, file = randomised(name, tmp_path)
    encode = encoder_of(file).encode
    assert isinstance(encode, Compiled)
    rows = encode(PIXELS)
    assert error(rows, as_timm_computes(net, PIXELS, net.pretrained_cfg)) < 1e-4
    assert torch.equal(encode(PIXELS[7:8]), rows[7:8])


def test_int8_is_close_and_is_chosen_unasked_only_where_it_is_safe(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_gains_from_int8", lambda: True)
    monkeypatch.setattr(hardware, "_has_fast_bf16", lambda _: False)  # the error is int8's alone
    net, file = randomised("test_vit3", tmp_path)
    usual, asked = encoder_of(file, "auto"), encoder_of(file, "int8")
    assert (usual.precision == "int8", asked.precision) == (False, "int8")
    rows = asked.encode(PIXELS)
    assert 1e-4 < error(rows, as_timm_computes(net, PIXELS, net.pretrained_cfg)) < 0.05
    assert torch.equal(asked.encode(PIXELS[7:8]), rows[7:8])
    monkeypatch.setattr(engines, "SAFE_IN_INT8", {("test_vit3", 160)})
    assert encoder_of(file, "auto").precision == "int8"
    monkeypatch.setattr(hardware, "_gains_from_int8", lambda: False)
    assert encoder_of(file, "auto").precision != "int8"


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.integers(16, 40), st.floats(-6, 6), st.booleans())
def test_an_int8_product_is_right_at_any_scale_and_never_overflows(blocks, count, power, alike):
    """If tokens and weights are `alike`, every product is at the top of its range."""
    rng, width = np.random.default_rng(0), 16 * blocks
    tokens, weights = rng.normal(size=(2, count, width)), rng.normal(size=(24, width))
    if alike:
        tokens[:] = weights[:] = np.arange(width) % 16 == 0
    tokens *= 10 ** rng.uniform(power, power + 3, (2, count, 1))
    tokens[0, 0] = 0
    given = ops.parameter(tokens.shape, np.float32)
    model = ov.Model([ops.matmul(given, ops.constant(np.float32(weights)), False, True)], [given])
    assert quantise(model) == 1
    found = core().compile_model(model, "CPU", options("fp32"))(np.float32(tokens))[0]
    expected = tokens @ weights.T
    assert (
        np.linalg.norm(found - expected, axis=2) <= 0.04 * np.linalg.norm(expected, axis=2) + 1e-15
    ).all()


def test_int8_is_refused_where_it_cannot_run(tmp_path, weights):
    with pytest.raises(InputError, match="no layers that int8"):
        encoder_of(weights["resnet"], "int8", 32)
    with pytest.raises(InputError, match="trainable=none"):
        load_backbone(identify(weights["vit"], 32), 1, pick_hardware("cpu", "int8"))


def test_it_is_compiled_once_and_again_if_damaged(tmp_path, store, capsys):
    file, rows = randomised("test_vit3", tmp_path)[1], []
    for compiles in (True, False, True):
        rows.append(encoder_of(file).encode(PIXELS[:2]))
        assert ("Compiling" in capsys.readouterr().err) == compiles
        if not compiles:
            (entry,) = store.glob("compiled/*/*")
            entry.write_bytes(entry.read_bytes()[:-9] + b"different")
    assert all(torch.equal(rows[0], other) for other in rows)


def test_torch_runs_a_network_that_compiles_to_something_else(tmp_path, monkeypatch, capsys):
    net, file = randomised("test_vit3", tmp_path)
    convert = conversion._converted
    another = torch.nn.Sequential(torch.nn.Flatten(), FirstValues(net.num_features))
    monkeypatch.setattr(conversion, "_converted", lambda _, example: convert(another, example))
    for _ in range(2):
        rows = encoder_of(file).encode(PIXELS[:2])
        assert error(rows, as_timm_computes(net, PIXELS[:2], net.pretrained_cfg)) < 1e-4
        assert "is not compiled in fp32: its features would be" in capsys.readouterr().err


class FirstValues(torch.nn.Module):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def forward(self, rows):
        return rows[:, : self.count].float()


def test_a_host_without_openvino_needs_only_torch(tmp_path, monkeypatch):
    spec = identify(randomised("test_vit3", tmp_path)[1], 160)
    monkeypatch.setattr(hardware, "find_spec", lambda _: None)
    assert not isinstance(
        load_backbone(spec, "none", pick_hardware("cpu")).encoder.encode, Compiled
    )
    with pytest.raises(InputError, match="OpenVINO"):
        pick_hardware("cpu", "int8")


def test_each_precision_has_its_own_cached_features(tmp_path):
    spec = identify(randomised("test_vit3", tmp_path)[1], 96)
    exact = pick_hardware("cpu", "fp32")
    kinds = exact, replace(exact, int8=True), replace(exact, has_openvino=False)
    assert len({load_backbone(spec, "none", kind).key() for kind in kinds}) == 3


def test_a_model_fitted_in_int8_pickles_exports_and_labels_alike_in_fp32(tmp_path, domains):
    file, target = randomised("test_vit3", tmp_path)[1], domains / "t"
    model = S3DALC(backbone=file, precision="int8", **SHORT).fit([domains / "a"], target)
    assert model.metrics_["accuracy"] > 90
    model.save(tmp_path / "model")
    exact = S3DALC.load(tmp_path / "model", device="cpu", precision="fp32")
    assert np.array_equal(exact.predict(target), model.labels_)
    export_onnx(exact.classifier_, tmp_path / "model.onnx")
    pixels = ImageFiles(model.paths_, [], 96).index_select(0, torch.arange(24)).numpy()
    (p,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"pixels": pixels})
    assert p == pytest.approx(exact.predict_proba(target), abs=1e-3)

    pickled, expected = pickle.dumps(model), model.predict_proba(target)
    Path(file).unlink()
    assert np.array_equal(pickle.loads(pickled).predict_proba(target), expected)
    with pytest.raises(InputError, match="does not exist"):
        S3DALC.load(tmp_path / "model", device="cpu", precision="fp32")


def test_compiling_sends_no_usage_data_and_predicting_needs_no_timm(tmp_path, domains):
    """The stand-in for OpenVINO's reporter ends the process if anything imports it."""
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('usage data')")
    file, target = randomised("test_vit3", tmp_path)[1], str(domains / "t")
    start = "import sys; from s3dalc import S3DALC\n"
    fit = f"S3DALC(backbone={file!r}, **{SHORT}).fit([{str(domains / 'a')!r}], {target!r})"
    assert "Compiling" in python("-c", f"{start}{fit}.save('model')", cwd=tmp_path).stderr
    predict = f"S3DALC.load('model', device='cpu').predict({target!r})"
    python("-c", f"{start}{predict}\nassert 'timm' not in sys.modules", cwd=tmp_path)


def test_the_hubs_client_sends_no_usage_data(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
    ask = "from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_TELEMETRY)"
    assert python("-c", f"import s3dalc.backbones.spec; {ask}").stdout == "True\n"


def test_a_saved_model_names_the_fast_backbone_in_full(monkeypatch, weights):
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: weights["vit"])
    spec = identify("fast", None)
    assert spec == identify(hub.FAST_WEIGHTS, hub.FAST_SIDE)
    assert identify("fast", 112).image_size == 112
    assert (spec.architecture.partition(".")[0], spec.image_size) in engines.SAFE_IN_INT8


def test_a_network_that_is_loaded_early_is_used_only_if_it_is_the_one_needed(tmp_path, monkeypatch):
    file, loads, load = randomised("test_vit3", tmp_path)[1], [], blobs._imported
    rows = {kind: encoder_of(file, kind).encode(PIXELS[:2]) for kind in ("fp32", "int8")}

    def noting_the_thread(*blob):
        loads.append(threading.current_thread() is threading.main_thread())
        return load(*blob)

    monkeypatch.setattr(blobs, "_imported", noting_the_thread)
    for kind, loads_in_main in [("int8", 0), ("fp32", 1)]:
        blobs.start_loading(identify(file, 160).sha256)
        assert torch.equal(encoder_of(file, kind).encode(PIXELS[:2]), rows[kind])
        assert sum(loads) == loads_in_main
