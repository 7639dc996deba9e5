"""The files of a run folder: how to know them, and how one run replaces another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from s3dalc.core import outputs
from s3dalc.core.errors import InputError
from s3dalc.core.files import SCRATCH, read_json, scratch_folder, sweep
from s3dalc.core.sheets import holds_predictions, holds_questions

DESCRIPTION, WEIGHTS, EXPORT = "model.json", "model.safetensors", "model.onnx"
PREDICTIONS, METRICS, REPORT = "predictions.csv", "metrics.json", "report.html"
REVIEW, SAMPLE = "review.csv", "sample.csv"
MODEL_FILES = (WEIGHTS, DESCRIPTION)
RUN_FILES = (*MODEL_FILES, PREDICTIONS, REVIEW, SAMPLE, REPORT, METRICS)
END_BYTES = 2**22


def _ends(file: Path) -> tuple[bytes, bytes]:
    with file.open("rb") as opened:
        start = opened.read(END_BYTES)
        opened.seek(max(0, file.stat().st_size - END_BYTES))
        return start, opened.read()


def is_export(file: Path) -> bool:
    """An ONNX file starts with its version, and ours end with their preprocessing."""
    start, end = _ends(file)
    return start.startswith(b"\x08") and b"\rpreprocessing\x12" in end and b'{"input": "' in end


def is_metrics(file: Path) -> bool:
    return file.is_file() and b'"changed_by_adaptation": ' in _ends(file)[0]


def is_predict_output(file: Path) -> bool:
    """The predictions that `fit` left belong to its run."""
    place = file.resolve()
    of_a_run = place.name == PREDICTIONS and is_metrics(place.with_name(METRICS))
    return not of_a_run and holds_predictions(file)


# What describes a model, and so goes with it. Users have files of these names too.
IS_OURS: dict[str, Callable[[Path], bool]] = {
    PREDICTIONS: holds_predictions,
    REVIEW: holds_questions,
    SAMPLE: holds_questions,
    METRICS: is_metrics,
    REPORT: lambda file: b"<title>Labels for " in _ends(file)[0],
    EXPORT: is_export,
}


def require_free(
    folder: Path, names: Sequence[str], inputs: outputs.Inputs, overwrite: bool
) -> None:
    for name in names:
        outputs.require_replaceable(file := folder / name, inputs, overwrite)
        if name in (REVIEW, SAMPLE) and file.is_file() and not holds_questions(file):
            raise InputError(
                f"{file} holds answers, or was edited. Move it, or choose another --out."
            )


@contextmanager
def new_run(folder: Path, inputs: outputs.Inputs, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder. Its files replace those in `folder` only once all are written."""
    outputs.require_writable_folder(folder, 0)
    sweep(folder.glob(SCRATCH))
    with scratch_folder(folder) as scratch:
        yield scratch
        written = [name for name in RUN_FILES if (scratch / name).exists()]
        require_free(folder, written, inputs, overwrite)
        if _model_in(folder) not in (None, _model_in(scratch)):
            found = (folder / name for name in IS_OURS if name not in written)
            outdated = [file for file in found if file.is_file() and IS_OURS[file.name](file)]
            for file in outdated:
                outputs.refuse_inputs(file, inputs)
            for file in outdated:
                file.unlink()
        for name in written:
            (scratch / name).replace(folder / name)


def _model_in(folder: Path) -> Any:
    with suppress(OSError, ValueError, KeyError, TypeError):
        described = read_json(folder / DESCRIPTION)
        return described["weights_sha256"], described["classes"], described.get("columns")
    return None
