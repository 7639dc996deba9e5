"""The parts of a study's report, and how text stays text in each format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

LATEX = {
    **{special: "\\" + special for special in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "–": "--",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "³": "$^3$",
    "Φ": r"$\Phi$",
    "δ": r"$\delta$",
    "τ": r"$\tau$",
    "λ": r"$\lambda$",
    "μ": r"$\mu$",
}


@dataclass(frozen=True)
class Spread:
    """A mean over seeds, with its sample standard deviation."""

    values: np.ndarray

    @property
    def mean(self) -> str:
        return f"{self.values.mean():.1f}"

    @property
    def deviation(self) -> str:
        return f"{self.values.std(ddof=1):.1f}" if len(self.values) > 1 else ""

    def __str__(self) -> str:
        return f"{self.mean} ± {self.deviation}" if self.deviation else self.mean


Cell = str | Spread


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV and LaTeX files
    header: list[str]
    rows: list[list[Cell]]

    def csv_rows(self) -> list[list[str]]:
        """A mean and its deviation get a column each."""
        spread = [isinstance(cell, Spread) for cell in self.rows[0]]
        pairs = zip(self.header, spread, strict=True)
        header = [n for name, both in pairs for n in ([name, f"{name} sd"] if both else [name])]
        return [header] + [
            [p for c in row for p in ([c.mean, c.deviation] if isinstance(c, Spread) else [c])]
            for row in self.rows
        ]

    def latex(self) -> str:
        lines: list[Sequence[Cell]] = [self.header, *self.rows]
        header, *rows = (
            " & ".join(str(cell).translate(str.maketrans(LATEX)) for cell in row) + r" \\"
            for row in lines
        )
        start = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        return "\n".join(
            [start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""]
        )


@dataclass(frozen=True)
class Picture:
    name: str
    png: bytes


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


def markdown_text(text: object) -> str:
    """Backslash all that Markdown or HTML would act on. `_` inside a word is already safe."""
    special = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(str(text).split()))
