"""The `s3dalc` command. Each subcommand imports what it needs, so help and errors come at once."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from s3dalc import runfiles
from s3dalc.errors import InputError, listed, plain_errors, say
from s3dalc.parsing import refuse_unknown
from s3dalc.settings import resolve
from s3dalc.startup import collect_less_often

app = typer.Typer(
    help="Label an unlabelled image collection from several labelled ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

KINDS = "a folder, a list file or an .npz"
Sources = Annotated[list[Path], typer.Option("--source", help=f"Labelled: {KINDS}. Repeatable.")]
Run = Annotated[Path, typer.Argument(help="A folder that `s3dalc fit` wrote.")]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. Repeatable.")
]
PREDICT_SETTINGS = ["backbone", "device", "precision", "skip_unreadable"]


@app.command()
def fit(
    sources: Sources,
    target: Annotated[Path, typer.Option(help=f"To be labelled: {KINDS}.")],
    out: Annotated[Path, typer.Option(help="Folder for the predictions, model and report.")],
    sets: Sets = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a finished run.")] = False,
) -> None:
    """Train on the sources, adapt to the target, and label it."""
    from s3dalc.check import notes
    from s3dalc.data.reading import read_problem

    settings = resolve(_pairs(sets))
    runfiles.require_free(out, overwrite)
    _require_writable(out / runfiles.PREDICTIONS, inputs=[*sources, target])
    problem = read_problem(sources, target, settings.skip_unreadable)

    from s3dalc import distributed, fitting
    from s3dalc.hardware import pick_hardware
    from s3dalc.report.run import write_run

    hardware = pick_hardware(settings.device, settings.precision)
    with distributed.process_group(hardware.device):
        fitted = fitting.fit(problem, settings, hardware)
        if distributed.rank():
            return
    with runfiles.new_run(out, overwrite) as scratch:
        write_run(fitted, scratch)
    for note in notes(problem):
        say(note)
    scored = f", {fitted.metrics['accuracy']:.1f}% correctly" if problem.target.labelled else ""
    print(f"Labelled {len(problem.target):,} items{scored}. See {out / runfiles.REPORT}")


@app.command()
def predict(
    run: Run,
    images: Annotated[Path, typer.Argument(help=f"An image, {KINDS}.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    sets: Sets = None,
) -> None:
    """Label images, or rows of features, with a saved model."""
    from s3dalc.data.reading import read_for_prediction
    from s3dalc.data.scan import describe_skipped

    given = _pairs(sets, PREDICT_SETTINGS)
    settings = resolve(given)
    _require_writable(out, inputs=[images, run / runfiles.WEIGHTS, run / runfiles.DESCRIPTION])
    domain, skipped = read_for_prediction(images, settings.skip_unreadable)

    from s3dalc.classifier import load_classifier
    from s3dalc.hardware import pick_hardware

    hardware = pick_hardware(settings.device, settings.precision)
    classifier = load_classifier(run, hardware, given.get("backbone"))
    classifier.require_kind(domain)
    runfiles.write_predictions(out, domain.paths, classifier.classes, *classifier.predict(domain))
    for note in describe_skipped(skipped):
        say(note)
    print(f"Labelled {len(domain):,} items in {out}")


@app.command()
def check(
    sources: Annotated[list[Path] | None, typer.Option("--source", help="As for fit.")] = None,
    target: Annotated[Path | None, typer.Option(help="As for fit.")] = None,
    sets: Sets = None,
) -> None:
    """Show what would be read: domains, classes, unreadable files and duplicates."""
    from s3dalc.check import describe_domain, describe_problem
    from s3dalc.data.reading import read_domain, read_problem
    from s3dalc.data.scan import describe_skipped, scan_all

    settings = resolve(_pairs(sets))
    if sources and target:
        problem = read_problem(sources, target, skip_unreadable=True)
        print("\n".join(describe_problem(problem)))
        skipped = problem.skipped
    elif given := sources or ([target] if target else []):
        domains, skipped = scan_all([read_domain(path) for path in given], skip=True)
        for domain in domains:
            print(describe_domain(domain, "source" if sources else "target"))
            counts = sorted(Counter(filter(None, domain.labels)).items())
            print("".join(f"  {name}: {count}\n" for name, count in counts), end="")
        for note in describe_skipped(skipped):
            print(note)
    else:
        raise InputError("nothing to check. Give --source, --target or both.")
    if skipped and not settings.skip_unreadable:
        raise InputError(
            f"fit would stop at {listed(list(skipped), 3)}. Replace or remove the unreadable "
            "files, or set skip_unreadable=true."
        )


@app.command()
def export(
    run: Run,
    out: Annotated[Path | None, typer.Option(help="[default: RUN/model.onnx]")] = None,
    sets: Sets = None,
) -> None:
    """Write one ONNX model, with its preprocessing and class names in the metadata."""
    backbone = _pairs(sets, ["backbone"]).get("backbone")
    out = out or run / "model.onnx"
    _require_writable(out, inputs=[run / name for name in runfiles.RUN_FILES])

    from s3dalc.classifier import load_classifier
    from s3dalc.export import export_onnx
    from s3dalc.hardware import pick_hardware

    export_onnx(load_classifier(run, pick_hardware("cpu", "fp32"), backbone), out)
    print(f"Wrote {out}")


def _pairs(sets: list[str] | None, valid: list[str] | None = None) -> dict[str, Any]:
    if bare := [pair for pair in sets or [] if "=" not in pair]:
        raise InputError(f"--set {bare[0]} has no value. Write it as key=value.")
    pairs = {key.strip(): value.strip() for key, value in (p.split("=", 1) for p in sets or [])}
    if valid:
        refuse_unknown(pairs, valid)
    return {key: None if value == "null" else value for key, value in pairs.items()}


def _require_writable(file: Path, inputs: list[Path]) -> None:
    if file.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{file} is also an input, and would be lost. Choose another --out.")
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if file.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write a file at {file}. Choose another --out.")


def main() -> None:
    collect_less_often()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with plain_errors():
        app(prog_name="s3dalc")
