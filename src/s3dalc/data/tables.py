"""Find the image and the label in each row of a CSV file."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from s3dalc.core.errors import InputError, listed
from s3dalc.core.sheets import ANSWER
from s3dalc.data.formats import is_image_name
from s3dalc.data.labels import name_key

# As `name_key` spells them, the likeliest first.
PATH_HEADERS = ("path", "file", "filename", "filepath", "image", "imagepath", "imgpath", "img",
                "imagefile", "imagename", "imgname", "fname", "photo", "imageid", "imgid",
                "id")  # fmt: skip
LABEL_HEADERS = ("label", "class", "category")
OTHER_LABEL_HEADERS = ("classname", "labelname", "categoryname", "labels", "choice", "target", "y",
                       "classid", "labelid", "categoryid")  # fmt: skip
MOST_TITLE_LINES = 10


class Entry(NamedTuple):
    line: int
    name: str
    label: str


class Layout(NamedTuple):
    delimiter: str
    header: list[str]  # empty for two columns without one
    start: int  # the number of lines before the data

    def with_answers(self) -> "Layout":
        """Beside a column `answer`, as in review.csv, the labels are only the model's guesses."""
        keys = list(map(name_key, self.header))
        if ANSWER not in keys:
            return self
        names = {ANSWER: "label", "label": "guess"}
        return self._replace(header=[names.get(key, key) for key in keys])


def mentions_an_image(line: str) -> bool:
    return any(map(is_image_name, re.split(r'[\s,;|"]', line)))


def is_comment(line: str) -> bool:
    return line.startswith("#") and not mentions_an_image(line)


def find_layout(text: str) -> Layout | None:
    """None if the text is not a table."""
    lines = enumerate(io.StringIO(text[: 2**20], newline=""))
    filled = ((n, line) for n, line in lines if line.strip(" \t,;\r\n") and not is_comment(line))
    for number, line in islice(filled, MOST_TITLE_LINES):
        for delimiter in ",;\t|":
            try:
                row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                return None
            cells = [cell.strip() for cell in row]
            if is_image_name(cells[0]) and (len(cells) > 1 or line.startswith('"')):
                return Layout(delimiter, [], 0)
            headers = {*PATH_HEADERS, *(LABEL_HEADERS + OTHER_LABEL_HEADERS if cells[1:] else ())}
            if headers & set(map(name_key, cells)) and not mentions_an_image(line):
                return Layout(delimiter if len(cells) > 1 else "\t", cells, number + 1)
        if mentions_an_image(line):
            return None
    return None


def read_table(file: Path, text: str, layout: Layout) -> tuple[list[Entry], str]:
    """The entries, and why there are no labels if other columns might hold them."""
    import pandas as pd  # slow to import, and only tables need it

    header = layout.header or ["path", "label"]
    data = io.StringIO(text, newline="")
    skipped = "".join(islice(data, layout.start))
    # Two spare columns catch rows that are too long, and let pandas take rows of any length.
    width = len(header) + 2
    numbers = layout.delimiter.join(map(str, range(width))) + "\n"
    try:
        table = pd.read_csv(
            io.StringIO(numbers + text[len(skipped) :], newline=""),
            sep=layout.delimiter,
            usecols=range(width),
            dtype=str,
            na_filter=False,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{file} is not valid CSV ({error}). Check its quotation marks.") from None
    table = table.apply(lambda column: column.str.strip())
    table.index += layout.start + 1
    table.columns = range(width)
    marked = table[table[0].str.startswith("#")].itertuples()
    comments = [line for line, *cells in marked if is_comment(" ".join(cells))]
    table = table[(table != "").any(axis=1)].drop(comments)
    table = table[(table.iloc[:, :-2] != header).any(axis=1)]  # joined files repeat their header
    if (too_long := (table.iloc[:, -2:] != "").any(axis=1)).any():
        raise InputError(
            f"{file}, line {too_long.idxmax()}: more than {len(header)} columns. Add a header that "
            "names `path`, `label` and the others, and quote values that hold the separator."
        )
    keys = list(map(name_key, header))
    path = _path_column(file, table, header)
    others = [column for column, key in enumerate(keys) if key and column != path]
    labels, fault = _label_column(file, table[others], header)
    return list(map(Entry, table.index.tolist(), table[path].tolist(), labels)), fault


def _path_column(file: Path, table: Any, header: list[str]) -> int:
    keys = list(map(name_key, header))
    named = [keys.index(name) for name in PATH_HEADERS if name in keys]
    with_images = [c for c in named or range(len(keys)) if table[c][:20].map(is_image_name).any()]
    if not named and len(with_images) != 1:
        raise InputError(f"{file}: which of {listed(header)} names the images? Head it `path`.")
    return (with_images or named)[0]


def _label_column(file: Path, others: Any, header: list[str]) -> tuple[list[str], str]:
    def headed(names: tuple[str, ...]) -> list[int]:
        return [c for name in names for c in others if name_key(header[c]) == name]

    likeliest = headed(LABEL_HEADERS)[:1]
    columns = headed((name_key(header[likeliest[0]]),) if likeliest else OTHER_LABEL_HEADERS)
    ticks = len(others.columns) > 1 and others.isin(["0", "1", "0.0", "1.0"]).all(axis=None)
    if ticks and (not columns or file.stem == "_classes"):
        return _from_one_hot(file, others.astype(float), header), ""
    if columns and len(others[columns].drop_duplicates()) == others[columns].nunique().min():
        return others[columns[0]].tolist(), ""
    unread = listed([header[column] for column in columns or others])
    fault = f"no column is clearly the label, so none of {unread} is read. Head just one `label`"
    return [""] * len(others), fault if unread else ""


def _from_one_hot(file: Path, ticks: Any, header: list[str]) -> list[str]:
    """A column for each class, as Roboflow writes them."""
    ticks = ticks[[column for column in ticks if name_key(header[column]) != "unlabeled"]]
    counts = ticks.sum(axis=1)
    if (counts > 1).any():
        raise InputError(
            f"{file}, line {(counts > 1).idxmax()}: more than one class is marked 1. Keep one for "
            "each image, or head the column of labels `label`."
        )
    return ticks.idxmax(axis=1).map(header.__getitem__).where(counts > 0, "").tolist()
