"""What users bring, through the command line, the estimator and the pipeline's first stage."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from helpers import COLOURS, ROOT, blobs, cli, fit_arguments, predictions, read_csv, write_domains
from s3dalc import S3DALC, InputError
from s3dalc.config.datasets import find_dataset
from s3dalc.core.sheets import write_csv
from s3dalc.data.catalogue.layout import read_contents
from s3dalc.data.labels import name_key
from s3dalc.data.reading import read_domain
from s3dalc.data.scan import scan_all


def pipeline_contents(root, skip=False):
    return read_contents(find_dataset(str(root), ROOT / "datasets"), [root], skip)


@pytest.fixture
def fit(tmp_path, quick):
    """Fit with the command, and return its predictions and metrics."""

    def run(root, sources=("a", "b"), target="t", **given):
        out = tmp_path / "run"
        assert cli(*fit_arguments(root, out, quick | given, sources, target), "--overwrite") == ""
        return predictions(out), json.loads((out / "metrics.json").read_text())

    return run


def make_messy(root):
    for domain in "abt":
        for clutter in (
            ".DS_Store",
            "Thumbs.db",
            "README.txt",
            "red fox/._red0.png",
            "red fox/notes",
        ):
            (root / domain / clutter).write_bytes(b"clutter")
        for folder in ("__MACOSX", ".ipynb_checkpoints", "red fox/.ipynb_checkpoints"):
            (root / domain / folder).mkdir()
            shutil.copy(root / domain / "blue-jay/blu0.png", root / domain / folder)
        for number, suffix in enumerate([".BMP", ".tif", ".webp", ".PNG"]):
            file = root / domain / "green_frog" / f"gre{number}.png"
            image = Image.open(file).convert("RGBA" if suffix == ".PNG" else "RGB")
            file.unlink()
            image.save(file.with_suffix(suffix), lossless=True)
    (root / "README.txt").write_text("see a/red fox/red0.png")
    (root / "__MACOSX").mkdir()
    (root / "b/red fox").rename(root / "b/Red_Fox")
    (root / "t/blue-jay").rename(root / "t/BLUE JAY")
    (root / "a").rename(root / "images")
    (root / "a").mkdir()
    (root / "images").rename(root / "a/images")
    (root / "b/green_frog").rename(root.parent / "elsewhere")
    (root / "b/green_frog").symlink_to(root.parent / "elsewhere")
    (root / "t/red fox/loop").symlink_to(root / "t")


def test_a_messy_copy_gives_the_same_labels(tmp_path, domains, fit, quick):
    messy = shutil.copytree(domains, tmp_path / "Zoë's data, v2")
    make_messy(messy)
    clean, metrics = fit(domains)
    assert metrics["accuracy"] == 100
    assert fit(messy) == (clean, metrics)
    estimator = S3DALC(**quick).fit([messy / "a", messy / "b"], messy / "t")
    assert estimator.metrics_ == metrics
    tidy, read = pipeline_contents(domains), pipeline_contents(messy)
    assert read.classes == tidy.classes
    assert [(d.name, len(d)) for d in read.domains] == [("a", 24), ("b", 24), ("t", 24)]


LIST_FORMS = {
    "plain.txt": lambda rows: "".join(f"{path} {label}\n" for path, label in rows),
    "tabs.txt": lambda rows: "".join(f"{path}\t{label}\n" for path, label in rows),
    "comma.csv": lambda rows: "path,label\n" + "".join(f"{p},{label}\n" for p, label in rows),
    "swapped.csv": lambda rows: "Label,Path\n" + "".join(f'{label},"{p}"\n' for p, label in rows),
    "excel.csv": lambda rows: (
        "\ufeffpath;label\r\n\r\n"
        + "".join(f"{path};{label}\r\n;\r\n" for path, label in rows).replace("/", "\\")
    ),
    "numbers.txt": lambda rows: "".join(f"{p} {list(COLOURS).index(label)}\n" for p, label in rows),
}


@pytest.mark.parametrize("form", LIST_FORMS)
def test_lists_give_the_same_result_as_folders(domains, fit, form):
    expected, suffix = fit(domains)[0], form[-4:]
    for name in "abt":
        rows = [(f.relative_to(domains), f.parent.name) for f in (domains / name).glob("*/*")]
        (domains / f"{name}{suffix}").write_bytes(LIST_FORMS[form](rows).encode())
    assert fit(domains, (f"a{suffix}", f"b{suffix}"), f"t{suffix}")[0] == expected
    contents = pipeline_contents(domains)
    assert (set(contents.classes), contents.domains[0].origin[-4:]) == (set(COLOURS), suffix)


def test_classes_are_matched_by_name_when_some_are_missing(domains, fit):
    shutil.rmtree(domains / "a/blue-jay")
    shutil.rmtree(domains / "t/green_frog")
    labels, _ = fit(domains, method="s3dalc_plus")
    assert {stem[:3]: label for stem, (label, _) in labels.items() if stem[:3] == "red"} == {
        "red": "red fox"
    }
    assert {label for label, _ in labels.values()} == {"red fox", "blue-jay"}


def test_a_target_class_that_no_source_has_is_named_and_wrong(domains, fit):
    (domains / "t/blue-jay").rename(domains / "t/dodo")
    _, metrics = fit(domains)
    assert metrics["unknown_classes"] == ["dodo"]
    assert metrics["accuracy"] == pytest.approx(200 / 3, abs=1e-3)


def test_a_flat_target_gets_the_same_labels_and_no_accuracy(domains, fit):
    expected, _ = fit(domains)
    (domains / "flat").mkdir()
    for file in list(domains.glob("t/*/*")):
        file.rename(domains / "flat" / file.name)
    shutil.rmtree(domains / "t")
    labels, metrics = fit(domains, target="flat")
    assert labels == expected
    assert not [name for name in metrics if "accuracy" in name and "estimated" not in name]
    assert [d.labelled for d in pipeline_contents(domains).domains] == [True, True, False]


@pytest.mark.parametrize("method", ["s3dalc", "s3dalc_plus"])
def test_one_source_one_image_a_class_and_a_target_of_one(tmp_path, fit, method):
    root = write_domains(tmp_path / "few", per_class=1)
    for label in ("red fox", "green_frog"):
        shutil.rmtree(root / "t" / label)
    assert fit(root, sources=("a",), method=method)[0]["blu0"][0] == "blue-jay"


def test_a_file_in_a_source_and_the_target_is_reported(domains, fit, capsys):
    shutil.copy(domains / "a/red fox/red1.png", domains / "t/red fox/copy.png")
    assert fit(domains)[1]["shared_items"] == [{"domain": "t", "also_in": "a", "items": 1}]
    assert "1 item(s) of t are also in a" in capsys.readouterr().err


def break_images(root):
    (root / "a/red fox/empty.jpg").touch()
    (root / "t/red fox/cut.png").write_bytes((root / "t/red fox/red0.png").read_bytes()[:300])


def test_unreadable_images_can_be_skipped_and_are_listed(domains, fit):
    expected, _ = fit(domains)
    break_images(domains)
    labels, metrics = fit(domains, skip_unreadable="true")
    assert labels == expected
    assert [path.rpartition("/")[2] for path in metrics["skipped"]] == ["empty.jpg", "cut.png"]
    assert len(pipeline_contents(domains, skip=True).skipped) == 2


def empty_domain(root):
    for file in root.glob("b/*/*"):
        file.unlink()


def single_class(root):
    for folder in [*root.glob("*/red fox"), *root.glob("*/blue-jay")]:
        shutil.rmtree(folder)


def target_is_source(root):
    shutil.rmtree(root / "t")
    shutil.copytree(root / "a", root / "t")


def split_folders(root):
    (root / "a").rename(root / "train")
    shutil.copytree(root / "train", root / "a/test")
    (root / "train").rename(root / "a/train")


FAULTS = {
    "(?s)2 unreadable.*empty.jpg.*cut.png": break_images,
    "b holds no images": empty_domain,
    "single class|has labels": single_class,
    "hold the same data": target_is_source,
    "test, train hold subfolders": split_folders,
    "huge.png: larger than the limit": lambda root: Image.new("1", (13000, 13000)).save(
        root / "a/red fox/huge.png"
    ),
    "items with no class.*loose.png": lambda root: shutil.copy(
        root / "a/red fox/red0.png", root / "a/loose.png"
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_data_gets_one_error_through_each_way_in(tmp_path, domains, quick, store, message):
    FAULTS[message](domains)
    with pytest.raises(InputError, match=message) as raised:
        S3DALC(**quick).fit([domains / "a", domains / "b"], domains / "t")
    assert cli(*fit_arguments(domains, tmp_path / "run", quick)) == f"error: {raised.value}"
    with pytest.raises(InputError, match=message):
        pipeline_contents(domains)
    assert not (tmp_path / "run").exists()
    assert not (store / "encoded").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: np.where(np.arange(len(x))[:, None] == 7, np.nan, x), "NaN.* rows 7"),
        (lambda x: x[:, :5], "one width"),
        (lambda x: x[0], r"expected \(rows, features\)"),
    ],
)
def test_bad_arrays(tmp_path, damage, message):
    *sources, (x, _) = blobs()
    with pytest.raises(InputError, match=message):
        S3DALC().fit(sources, damage(x))
    np.savez(tmp_path / "a.npz", x=sources[0][0], y=sources[0][1])
    np.savez(tmp_path / "t.npz", x=damage(x))
    assert "t.npz" in cli(*fit_arguments(tmp_path, tmp_path / "run", {}, ["a.npz"], "t.npz"))
    with pytest.raises(InputError, match=message):
        pipeline_contents(tmp_path)


def test_an_unreadable_list_names_its_line(tmp_path):
    (tmp_path / "a.txt").write_text("x.png cat\nwhat is this\n")
    Image.new("RGB", (4, 4)).save(tmp_path / "x.png")
    with pytest.raises(InputError, match="line 2"):
        scan_all([read_domain(tmp_path / "a.txt")], skip=False)


@settings(derandomize=True, max_examples=100, database=None)
@given(st.lists(st.text("abcé", min_size=1), min_size=1, max_size=4), st.sampled_from(" _-"))
def test_spelling_does_not_split_a_class(words, separator):
    assert name_key(separator.join(words).upper()) == name_key("".join(words))
    assert name_key("".join(words) + "x") != name_key("".join(words))


def test_numbers_that_differ_are_different_classes():
    assert len({name_key(name) for name in ("1", "-1", "11", "1-1")}) == 4


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_csv(
        tmp_path / "x.csv", [["cell"], *([cell] for cell in ("=1+1", "@a", " +b", "-1", "a,b"))]
    )
    cells = [row["cell"] for row in read_csv(tmp_path / "x.csv")]
    assert cells == ["'=1+1", "'@a", "' +b", "-1", "a,b"]
