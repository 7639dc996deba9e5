import json
import shutil

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch.testing import assert_close

from networks import as_timm_computes, randomised
from s3dalc import S3DALC, InputError
from s3dalc.backbones import hub
from s3dalc.backbones.backbone import load_backbone
from s3dalc.backbones.cut import cut_network
from s3dalc.backbones.weights import identify
from s3dalc.core.hardware import pick_hardware
from s3dalc.data import rows
from s3dalc.data.reading import read_domain
from s3dalc.data.scan import scan


@pytest.mark.parametrize(
    ("name", "cuts"),
    [
        ("test_resnet", [1, 3]),
        ("test_vit", [1, 3]),
        ("test_convnext", [1, 3]),
        ("test_vit3", [1, 3]),
    ],
)
def test_any_cut_computes_what_timm_does(tmp_path, name, cuts):
    net, file = randomised(name, tmp_path)
    pixels = torch.randint(256, (2, 160, 160, 3), dtype=torch.uint8)
    expected = as_timm_computes(net, pixels, net.pretrained_cfg)
    for trainable in ("none", "all", *cuts):
        frozen, top = cut_network(identify(file, 160), trainable)
        assert_close(top(frozen(pixels)), expected, atol=1e-4, rtol=1e-4)
        assert bool(list(top.parameters())) == (trainable != "none")
    with pytest.raises(InputError, match="choose none"):
        cut_network(identify(file, 160), 99)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext"])
def test_bf16_gives_nearly_the_same_features(tmp_path, name):
    spec = identify(randomised(name, tmp_path)[1], 32)
    pixels = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    exact, fast = (
        load_backbone(spec, "none", pick_hardware("cpu", precision)).encoder.encode(pixels)
        for precision in ("fp32", "bf16")
    )
    assert 0 < (exact - fast).norm() < 0.05 * exact.norm()


def test_the_stem_is_exact_under_bf16(tmp_path):
    spec = identify(randomised("test_resnet", tmp_path)[1], 32)
    pixels = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    every_block = len(cut_network(spec, "none")[0]) - 2
    exact, fast = (
        load_backbone(spec, every_block, pick_hardware("cpu", precision)).encoder.encode(pixels)
        for precision in ("fp32", "bf16")
    )
    assert torch.equal(exact, fast)


def test_a_file_of_any_name_is_known_by_its_shapes(tmp_path):
    torch.save(timm.create_model("resnet18").state_dict(), tmp_path / "mine.pth")
    spec = identify(str(tmp_path / "mine.pth"), 32)
    assert spec.architecture == "resnet18"
    assert cut_network(spec, "none")[0](torch.zeros(1, 32, 32, 3)).shape == (1, 512)


def test_a_file_named_for_its_network_needs_no_config(tmp_path):
    file = randomised("test_resnet", tmp_path)[1]
    (tmp_path / "config.json").write_text("not timm's")
    assert identify(file, 32).architecture == "test_resnet"


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", ["test_convnext", "test_efficientnet", "test_vit3"])
def test_any_family_trains_only_its_last_blocks(tmp_path, domains, quick, name, precision):
    settings = quick | {"backbone": randomised(name, tmp_path)[1], "trainable": 1, "batch_size": 6}
    before = cut_network(identify(settings["backbone"], 32), 1)[1].state_dict()
    target = domains / "t"
    model = S3DALC(precision=precision, **settings).fit([domains / "a", domains / "b"], target)
    after = model.classifier_.model.top.state_dict()
    moved = [not torch.equal(before[key], after[key]) for key in before]
    assert any(moved)
    assert name == "test_vit3" or not any(moved[: len(moved) // 2])
    model.save(tmp_path / "model")
    loaded = S3DALC.load(tmp_path / "model", precision=precision)
    assert np.array_equal(loaded.predict_proba(target), model.predict_proba(target))
    if precision == "fp32":  # in bf16, rounding follows the batch's size, and can turn a near tie
        assert np.array_equal(loaded.predict(target), model.labels_)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A folder that stands in for every repository on the hub."""
    (folder := tmp_path / "hub").mkdir()
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(hub, "hf_hub_download", lambda _, name: (folder / name).resolve(True))
    return folder


@pytest.mark.parametrize("library", ["timm", "open_clip"])
def test_an_image_tower_loads_by_its_repositorys_name(tmp_path, repository, library):
    net, file = randomised("test_vit3", tmp_path)
    own = {"mean": [0.1, 0.2, 0.3], "std": [0.3, 0.2, 0.1]}
    if library == "timm":
        shutil.move(file, repository / "model.safetensors")
        config = {"architecture": "test_vit3", "pretrained_cfg": own}
        (repository / "config.json").write_text(json.dumps(config))
    else:
        tower = {f"visual.trunk.{key}": value for key, value in net.state_dict().items()}
        save_file(tower | {"text.a": torch.ones(3)}, repository / "open_clip_model.safetensors")
        config = {
            "model_cfg": {"vision_cfg": {"timm_model_name": "test_vit3"}},
            "preprocess_cfg": own,
        }
        (repository / "open_clip_config.json").write_text(json.dumps(config))
    pixels = torch.randint(256, (2, 160, 160, 3), dtype=torch.uint8)
    for name, trainable in (("hf-hub:lab/tower", "none"), ("timm/Tower", 2)):
        frozen, top = cut_network(identify(name, 160), trainable)
        assert_close(top(frozen(pixels)), as_timm_computes(net, pixels, own), atol=1e-4, rtol=1e-4)


def test_a_repository_that_is_not_timms_is_refused(repository):
    with pytest.raises(InputError, match=r"cannot download.*resnet50"):
        identify("timm/resnt50", None)
    (repository / "model.safetensors").touch()
    (repository / "config.json").write_text('{"model_type": "siglip"}')
    with pytest.raises(InputError, match="does not name a timm architecture"):
        identify("hf-hub:lab/tower", None)


def test_names_that_need_their_own_activation_or_size(repository):
    (repository / "open_clip_model.safetensors").touch()
    assert "quickgelu" in identify("vit_base_patch32_clip_224.openai", None).architecture
    sides = [identify(name, None).image_size for name in ("halonet26t", "cait_xxs24_384")]
    assert sides == [256, 224]


def test_bad_backbones(tmp_path, weights):
    with pytest.raises(InputError, match=r"unknown backbone.*resnet50"):
        identify("resnt50", None)
    with pytest.raises(InputError, match="does not exist"):
        identify("gone.safetensors", None)
    wrong = shutil.copy(weights["vit"], tmp_path / "resnet18.safetensors")
    with pytest.raises(InputError, match="cannot load"):
        cut_network(identify(str(wrong), None), "none")


def test_a_deeper_network_is_refused_but_a_spare_head_is_not(tmp_path):
    file = tmp_path / "resnet18.safetensors"
    save_file(timm.create_model("resnet34").state_dict(), file)
    with pytest.raises(InputError, match="more blocks"):
        identify(str(file), 32)
    save_file(timm.create_model("resnet18").state_dict() | {"head.0.weight": torch.ones(3)}, file)
    assert cut_network(identify(str(file), 32), "none")[0](torch.zeros(1, 32, 32, 3)).numel() == 512


def test_each_image_is_encoded_once(domains, weights, store, monkeypatch):
    decoded, load = [], rows.load_pixels
    monkeypatch.setattr(rows, "load_pixels", lambda p, *rest: decoded.append(p) or load(p, *rest))
    loaded = load_backbone(identify(weights["resnet"], 32), "none", pick_hardware("cpu"))

    def encode():
        decoded.clear()
        return loaded.inputs(scan(read_domain(domains / "a"))[0]), len(decoded)

    first, count = encode()
    assert count == 24
    (domains / "a/blue-jay/blu0.png").rename(domains / "a/blue-jay/blu00.png")
    Image.new("RGB", (9, 9)).save(domains / "a/red fox/red7.png")
    second, count = encode()
    assert count == 1
    assert torch.equal(first[:-1], second[:-1])
    assert not torch.equal(first[-1], second[-1])
    for shard in store.glob("encoded/*/*"):
        shard.write_bytes(b"damaged")
    third, count = encode()
    assert count == 24
    assert_close(third, second)


def test_a_distilled_deit_keeps_both_tokens(tmp_path):
    net, file = randomised("deit_tiny_distilled_patch16_224", tmp_path)
    pixels = torch.randint(256, (1, 224, 224, 3), dtype=torch.uint8)
    for trainable in ("none", 1, "all"):
        frozen, top = cut_network(identify(file, 224), trainable)
        expected = as_timm_computes(net, pixels, net.pretrained_cfg)
        assert_close(top(frozen(pixels)), expected, atol=1e-4, rtol=1e-4)


def test_a_vit_with_no_tag_is_not_normalised_by_a_guess(tmp_path):
    net, file = randomised("vit_small_patch16_224", tmp_path)
    for name in ("vit_small_patch16_224", "dino_deitsmall16_pretrain", "model"):
        file = shutil.move(file, tmp_path / f"{name}.safetensors")
        with pytest.raises(InputError, match=r"normalised.*vit_small_patch16_224\.dino"):
            identify(str(file), 224)
    pixels = torch.randint(256, (1, 224, 224, 3), dtype=torch.uint8)
    dino = timm.get_pretrained_cfg("vit_small_patch16_224.dino").to_dict()
    own = {"mean": [0.1, 0.2, 0.3], "std": [0.3, 0.2, 0.1]}
    for name, details, statistics in [
        ("model", own, own),
        ("vit_small_patch16_224", {"tag": "dino"}, dino),
        ("vit_small_patch16_224.dino", own, dino),
    ]:
        config = {"architecture": "vit_small_patch16_224", "pretrained_cfg": details}
        (tmp_path / "config.json").write_text(json.dumps(config))
        file = shutil.move(file, tmp_path / f"{name}.safetensors")
        frozen = cut_network(identify(str(file), 224), "none")[0]
        assert_close(
            frozen(pixels), as_timm_computes(net, pixels, statistics), atol=1e-4, rtol=1e-4
        )
