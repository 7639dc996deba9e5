"""Lists and folders as other tools lay them out: each is read rightly, or refused by name."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, cli, write_domains
from s3dalc import S3DALC, InputError
from s3dalc.config.datasets import find_dataset
from s3dalc.data.catalogue.layout import read_contents
from s3dalc.data.classes import class_names, label_numbers, settle_labels
from s3dalc.data.domain import Domain
from s3dalc.data.reading import read_domains

ANIMALS = {"cat": (200, 0, 0), "dog": (0, 200, 0), "fox": (0, 0, 200)}


@pytest.fixture
def data(tmp_path):
    return write_domains(tmp_path, per_class=4, colours=ANIMALS)


def by_stem(domain):
    return {Path(p).stem: label for p, label in zip(domain.paths, domain.labels, strict=True)}


TRUTH = {f"{name}{number}": name for name in ANIMALS for number in range(4)}


def flatten(folder, into):
    into.mkdir(parents=True, exist_ok=True)
    for file in folder.glob("*/*.png"):
        shutil.copy(file, into)


def ticks(label):
    return ", ".join(str(int(label == name)) for name in ANIMALS)


TABLES = {
    "train/metadata.csv": ("file_name,label", lambda stem, label: f"{stem}.png,{label}"),
    "train/_classes.csv": ("filename, cat, dog, fox", lambda s, label: f"{s}.png, {ticks(label)}"),
    "train.csv": ("id,label", lambda stem, label: f"{stem},{label}"),
    "trainLabels.csv": ("image_id,labels", lambda stem, label: f"{stem}.png,{label}"),
    "a.csv": (",image_path,target", lambda stem, label: f"7,train/{stem}.png,{label}"),
    "b.csv": ("id,choice,image", lambda stem, label: f"7,{label},train/{stem}.png"),
    "c.csv": ("Bild;Class Name", lambda stem, label: f"train/{stem}.png;{label};"),
    "d.csv": ("path,class_id,class_name", lambda s, x: f"train/{s}.png,{ord(x[0])},{x}"),
    "e.txt": ("# made by a script\nimage label", lambda stem, label: f"train/{stem}.png {label}"),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_tables_of_other_tools(data, name):
    flatten(data / "a", data / "train")
    flatten(data / "b", data / "test")
    header, row = TABLES[name]
    (data / name).write_text("\n".join([header, *(row(*item) for item in TRUTH.items())]))
    (source,) = read_domains([data / name], data / "t", False).sources
    assert by_stem(source) == TRUTH
    assert {Path(path).parent.name for path in source.paths} == {"train"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,breed\na/cat/cat0.png,cat", "none of breed is read"),
        ("path,target,choice\na/cat/cat0.png,1,x\na/cat/cat1.png,1,y", "choice, target"),
        ("path,label,label\na/cat/cat0.png,1,x\na/cat/cat1.png,1,y", "label, label"),
        ("a/cat/cat0.png 2 0", "line 1: '2 0' is not a single label"),
        ("a/cat/cat0.png 2\na/cat/cat1.png 2 # sure", "line 2.* not a single label"),
        ("a/cat/cat0.png 2 train", "not a single label"),
        ("a/cat/cat0.png\tcat\t3", "more than 2 columns"),
        ("path,label\n\na/cat/cat0.png,cat,wild", "line 3: more than 2 columns"),
        ('path,label\na/cat/cat0.png,"cat', "quotation marks"),
        ("filename,cat,dog\na/cat/cat0.png,1,1", "line 2: more than one class"),
        ("/home/other/data/a/cat/cat0.png cat", "looked for /home/other/data/a/cat/cat0.png. Put"),
        ("path,label\na/cat/cat0.png,cat\na/cat/cat1.png,n/a", "'n/a' means a missing label"),
    ],
)
def test_an_unclear_list_is_refused_with_the_cause(data, text, message):
    (data / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_domains([data / "list.csv"], data / "t", False)


def test_a_targets_unread_column_is_named(data):
    (data / "t.csv").write_text("path,breed\nt/cat/cat0.png,cat")
    target = read_domains([data / "a"], data / "t.csv", False).target
    assert not target.labelled
    assert "breed" in target.notes[0]


@pytest.mark.parametrize("header", ["", "path,label\n"])
def test_a_line_that_names_no_image_can_be_skipped(data, header):
    lines = [f"a/{label}/{stem}.png {label}" for stem, label in TRUTH.items()]
    text = "\n".join(["Thumbs.db 0", *lines, "a/cat/gone.png cat"])
    (data / "a.txt").write_text(header + text.replace(" ", "," if header else " "))
    line = f"a.txt, line {1 + bool(header)}"
    with pytest.raises(InputError, match=f"(?s){line}.*gone.png"):
        read_domains([data / "a.txt"], data / "t", False)
    given = read_domains([data / "a.txt"], data / "t", True)
    assert by_stem(given.sources[0]) == TRUTH
    assert [Path(place).name for place in given.skipped] == [line, "gone.png"]


def test_paths_and_labels_in_python(data, quick):
    paths = sorted(data.glob("a/*/*"))
    numbers = [10 * list(ANIMALS).index(path.parent.name) for path in paths]
    model = S3DALC(**quick).fit([(paths, numbers)], sorted(data.glob("t/*/*")))
    assert model.labels_.tolist() == numbers


def listed(name, numbers, relabelled=False):
    """`numbers` maps folders to the class numbers that a list gives them."""
    rows = [(f"{name}/{folder}/{n}.png", str(x)) for folder, x in numbers.items() for n in range(8)]
    if relabelled:
        rows[0] = rows[0][0], rows[-1][1]
    return Domain(name, name, *map(list, zip(*rows, strict=True)), labels_from="list")


def in_folders(name, folders):
    paths = [f"{name}/{folder}/0.png" for folder in folders]
    return Domain(name, name, paths, list(folders), labels_from="folders")


def classes_by_folder(sources, target):
    sources, (target,) = settle_labels(sources, [target])
    classes = class_names(sources)
    found = [
        dict(zip((p.split("/")[1] for p in d.paths), label_numbers(d.labels, classes), strict=True))
        for d in (*sources, target)
    ]
    return classes, [list(numbers.values()) for numbers in found]


@settings(derandomize=True, max_examples=100, database=None)
@given(st.lists(st.tuples(st.permutations(range(3)), st.booleans()), min_size=3, max_size=3))
def test_however_lists_number_their_classes_cats_meet_cats(drawn):
    *sources, target = (
        listed(name, dict(zip(ANIMALS, numbers, strict=True)), relabelled)
        for name, (numbers, relabelled) in zip("abt", drawn, strict=True)
    )
    classes, (first, *others) = classes_by_folder(sources, target)
    assert len(classes) == 3
    assert sorted(first) == [0, 1, 2]
    assert others == [first] * 2


@pytest.mark.parametrize(
    "domains",
    [
        [
            listed("a", {"cat": 0, "dog": 1, "fox": 2}),
            listed("b", {"cat": 0, "puppy": 1, "vixen": 2}),
            in_folders("t", ["cat", "dog", "vixen"]),
        ],
        [
            listed("a", {"01": 0, "02": 1, "10": 2}),
            listed("b", {"1": 0, "2": 1, "10": 2}),
            in_folders("t", ["001", "002", "010"]),
        ],
        [
            in_folders("a", ["01", "02", "10"]),
            in_folders("b", ["1", "2", "10"]),
            listed("t", {"1": 0, "2": 1, "10": 2}),
        ],
        [
            in_folders("a", ["1", "2", "3"]),
            listed("b", {"1": 0, "2": 1, "3": 2}),
            in_folders("t", ["1", "2", "3"]),
        ],
        [
            in_folders("a", ANIMALS),
            in_folders("b", ANIMALS),
            listed("c", {"cat": 2, "dog": 1, "fox": 0}),
            listed("d", {"cat": 2, "dog": 1, "fox": 0}, relabelled=True),
            listed("t", {"x": 2, "y": 1, "z": 0}),
        ],
        [
            listed("a", {"cat/images": 0, "dog/images": 1, "fox/images": 2}),
            listed("b", {"cat/images": 1, "dog/images": 2, "fox/images": 0}),
            in_folders("t", ANIMALS),
        ],
    ],
)
def test_three_classes_stay_three(domains):
    classes, numbers = classes_by_folder(domains[:-1], domains[-1])
    assert len(classes) == 3
    assert numbers == [[0, 1, 2]] * len(domains)


def test_numbers_that_clash_and_cannot_be_explained_are_refused():
    flat = Domain("c", "c", ["c/0.png", "c/1.png"], ["0", "1"], labels_from="list")
    sources = [listed("a", {"cat": 0, "dog": 1}), listed("b", {"cat": 1, "dog": 0}), flat]
    with pytest.raises(InputError, match="cat is 0 in a and 1 in b"):
        settle_labels(sources, [])


def test_a_list_of_one_class_is_matched_by_its_folder_if_that_is_a_class():
    full = listed("a", {"cat": 0, "dog": 1})
    for lone in (listed("b", {"dog": 0}), listed("b", {"images": 1})):
        assert classes_by_folder([full, lone], lone)[1] == [[0, 1], [1], [1]]


def test_one_number_in_two_folders_is_pointed_out():
    sources = [listed("a", {"cat": 0, "fox": 1}), listed("b", {"cat": 0, "owl": 1})]
    assert "1 (fox, owl)" in settle_labels(sources, [])[0][0].notes[0]


@pytest.mark.parametrize(
    "layout",
    [
        {"train/cat": "cat", "train/dog": "dog", "test": "fox"},
        {"train": "cat", "valid": "dog", "test": "fox"},
        {"seg_train/cat": "cat", "seg_train/dog": "dog", "seg_pred": "fox"},
        {"Train/cat": "cat", "Train/dog": "dog", "new": "fox"},
        {"train2017": "cat", "val2017": "dog"},
        {"cat": "cat", "dog": "dog", "unlabelled": "fox"},
    ],
    ids=str,
)
def test_splits_are_never_classes(data, layout):
    for place, animal in layout.items():
        shutil.copytree(data / "a" / animal, data / "split" / place)
    shutil.rmtree(data / "a")
    assert "named like splits" in cli("check", "--source", data / "split")
    with pytest.raises(InputError, match="named like splits"):
        read_contents(find_dataset(str(data), ROOT / "datasets"), [data], False)
    assert set(read_domains([data / "b"], data / "split", False).target.labels) <= {"", *ANIMALS}


@pytest.mark.parametrize(
    "names", [("bus", "car", "train"), ("-1", "0", "1"), ("None", "NA", "valid")]
)
def test_folders_that_only_look_suspect_are_classes(tmp_path, names):
    write_domains(tmp_path, per_class=1, colours=dict(zip(names, ANIMALS.values(), strict=True)))
    given = read_domains([tmp_path / "a"], tmp_path / "t", False)
    assert sorted(given.classes) == sorted(given.target.labels) == sorted(names)


@pytest.mark.parametrize("spelling", ["{}.0", "{}.00", "{}.000000000000000000e+00", "0{}"])
def test_a_number_is_the_same_class_however_it_is_spelt(spelling):
    numbers = {name: spelling.format(number) for number, name in enumerate(ANIMALS)}
    sources = [listed("a", numbers), listed("b", {"x": 0, "y": 1, "z": 2})]
    assert classes_by_folder(sources, listed("t", numbers))[1] == [[0, 1, 2]] * 3


def test_a_list_from_a_mac_finds_names_with_accents(data):
    (data / "a/cat").rename(data / "a/caf\u00e9")
    (data / "a.txt").write_text("a/cafe\u0301/cat0.png cafe\u0301\na/dog/dog0.png dog")
    assert read_domains([data / "a.txt"], data / "t", False).classes == ["caf\u00e9", "dog"]


def numbered_list(data, name, first=0, **changed):
    lines = [
        f"{name}/{label}/{stem}.png {changed.get(stem, first + list(ANIMALS).index(label))}\n"
        for stem, label in TRUTH.items()
    ]
    (data / f"{name}.txt").write_text("".join(lines))
    return data / f"{name}.txt"


@pytest.mark.parametrize("word", ["O", "cat", "1x", "todo"])
def test_a_stray_word_among_class_numbers(data, word):
    sources = [numbered_list(data, "a", cat2=word), numbered_list(data, "b")]
    with pytest.raises(InputError, match=f"cat2.png has the label '{word}'"):
        read_domains(sources, data / "t", False)
    target = numbered_list(data, "t", first=1, cat2=word)
    labels = by_stem(read_domains(sources[1:], target, False).target)
    assert labels | {"cat2": "cat"} == TRUTH


def test_a_word_among_numbers_is_a_class_if_it_is_common_or_shared(data):
    common = numbered_list(data, "a", **{f"fox{n}": "other" for n in range(4)})
    assert read_domains([common], data / "t", False).classes == ["0", "1", "other"]
    shared = [numbered_list(data, name, cat2="other") for name in "ab"]
    assert read_domains(shared, data / "t", False).classes == ["0", "1", "2", "other"]
