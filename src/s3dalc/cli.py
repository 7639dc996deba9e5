"""The `s3dalc` command. Each subcommand imports what it needs, so help and errors come at once."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from s3dalc.config.parsing import refuse_unknown
from s3dalc.core import outputs, sheets
from s3dalc.core.errors import InputError, listed, plain_errors, printable, say
from s3dalc.core.files import read_json
from s3dalc.core.process import own_process
from s3dalc.learning.registry import check_settings, resolve
from s3dalc.run import runfiles

if TYPE_CHECKING:
    from s3dalc.data.reading import Domains
    from s3dalc.run.result import Result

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
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is at --out.")]
PREDICT_SETTINGS = ["backbone", "bit_depth", "device", "precision", "reject", "skip_unreadable"]
SMALLEST_RUN_BYTES = 100_000  # besides its predictions


# Options that take one path are lists, because the parser would keep the last of two in silence.
# `plain_errors` is on each command, because the parser would swallow Ctrl-C.
@app.command()
@plain_errors()
def fit(
    sources: Sources,
    targets: Annotated[list[Path], typer.Option("--target", help=f"To be labelled: {KINDS}.")],
    outs: Annotated[list[Path], typer.Option("--out", help="Folder for the model and results.")],
    corrections: Annotated[
        list[Path] | None,
        typer.Option("--corrections", help="Your labels for some target items, to train on."),
    ] = None,
    sets: Sets = None,
    overwrite: Overwrite = False,
) -> None:
    """Train on the sources, adapt to the target, and label it."""
    from s3dalc.data.answers import with_corrections
    from s3dalc.data.reading import read_domains
    from s3dalc.report.check import notes

    target, out, chosen = _one(targets, "--target"), _one(outs, "--out"), _pairs(sets)
    settings = check_settings(chosen)
    answers = [_one(corrections, "--corrections")] if corrections else []
    named = *sources, target, *answers, Path(settings.backbone)
    inputs = [os.path.expanduser(path) for path in named]
    outputs.require_writable_folder(out, SMALLEST_RUN_BYTES)
    runfiles.require_free(out, runfiles.RUN_FILES, inputs, overwrite)
    given = read_domains(sources, target, settings.skip_unreadable, settings.bit_depth)
    given = with_corrections(given, *answers) if answers else given
    size = SMALLEST_RUN_BYTES + 3 * sheets.predictions_size(given.target.paths)
    outputs.require_writable_folder(out, size)

    from s3dalc.core import distributed
    from s3dalc.core.hardware import pick_hardware
    from s3dalc.report.run import write_run_page
    from s3dalc.run import advice, checking, fitting

    def deliver(given: "Domains", fitted: "Result") -> None:
        all_inputs: list[str | Path] = [*inputs, *fitted.classifier.backbone.files()]
        try:
            with runfiles.new_run(out, all_inputs, overwrite) as scratch:
                fitted.save(scratch, out)
                checking.write_questions(fitted, scratch)
                write_run_page(given, fitted, scratch / runfiles.REPORT)
        except (OSError, InputError) as error:
            raise InputError(
                f"{str(error).rstrip('.')}. The training is kept: run the command again, with "
                "this --out or another."
            ) from None
        for note in (*notes(given), *advice.cautions(fitted.metrics)):
            say(note)
        print(f"{_summary(fitted)}. See {out / runfiles.REPORT}")
        print(advice.describe_estimate(fitted.metrics))

    hardware = pick_hardware(settings.device, settings.precision).announced()
    with distributed.process_group(hardware.device):
        fitting.fit(given, resolve(chosen), hardware, deliver)


def _summary(fitted: "Result") -> str:
    items, metrics = len(fitted.paths), fitted.metrics
    if "accuracy" not in metrics:
        return f"Labelled {items:,} items"
    if (scored := metrics["scored_items"]) == items:
        return f"Labelled {items:,} items, {metrics['accuracy']:.1f}% correctly"
    return (
        f"Labelled {items:,} items. Only {scored:,} had a label to be scored against, and "
        f"{metrics['accuracy']:.1f}% of those are correct"
    )


@app.command()
@plain_errors(resumes=False)
def predict(
    run: Run,
    images: Annotated[Path, typer.Argument(help=f"An image, {KINDS}.")],
    outs: Annotated[list[Path], typer.Option("--out", help="The CSV file to write.")],
    top: Annotated[int, typer.Option("--top", min=1, help="How many labels for each item.")] = 1,
    sets: Sets = None,
    overwrite: Overwrite = False,
) -> None:
    """Label images, or rows of features, with a saved model."""
    from s3dalc.backbones import blobs
    from s3dalc.data.classes import labels_to_score
    from s3dalc.data.reading import read_domain
    from s3dalc.data.scan import describe_skipped

    out, given = _one(outs, "--out"), _pairs(sets, PREDICT_SETTINGS)
    settings, domain = check_settings(given), read_domain(images)
    inputs: list[str | Path] = [domain.origin, *(run / name for name in runfiles.MODEL_FILES)]
    inputs += domain.paths if domain.features is None else []
    outputs.require_replaceable(out, inputs, overwrite, runfiles.is_predict_output)
    outputs.require_writable_file(out, sheets.predictions_size(domain.paths))
    with suppress(Exception):  # it only saves time; `load_classifier` reports what is wrong
        blobs.start_loading(read_json(run / runfiles.DESCRIPTION)["backbone"]["sha256"])

    from s3dalc.core.hardware import pick_hardware
    from s3dalc.run import advice, evaluation, scoring
    from s3dalc.run.saving import load_classifier

    hardware = pick_hardware(settings.device, settings.precision).announced()
    classifier = load_classifier(run, hardware, given.get("backbone"))
    classifier = classifier.with_settings(given)
    if out.is_file() and not runfiles.is_predict_output(out):  # finding the weights imports timm
        outputs.refuse_inputs(out, classifier.backbone.files())
    domain, skipped = classifier.prepare(domain, settings.skip_unreadable)
    labels = classifier.predict(domain, top)
    labels.write(out, domain.paths, classifier.classes, top)
    for note in (*domain.notes, *describe_skipped(skipped), *advice.drift_warning(labels)):
        say(note)
    _conclude(f"Labelled {len(domain):,} items in {out}", out)
    own = classifier.without_corrected(domain, labels_to_score(domain, classifier.classes))
    if len(hits := evaluation.hits_of(labels.numbers[:, 0], own)):
        _conclude(scoring.describe_score(scoring.with_interval(hits)), out)


@app.command()
@plain_errors(resumes=False)
def score(
    run: Run,
    answers: Annotated[Path, typer.Argument(help="RUN/sample.csv, with your answers.")],
) -> None:
    """Measure a run's accuracy from your labels for a random sample."""
    from s3dalc.run import scoring

    print(scoring.describe_score(scoring.score_run(run, answers)))
    print(f"That holds for the whole target if they were drawn at random, as {runfiles.SAMPLE} is.")


@app.command()
@plain_errors(resumes=False)
def check(
    sources: Annotated[list[Path] | None, typer.Option("--source", help="As for fit.")] = None,
    targets: Annotated[list[Path] | None, typer.Option("--target", help="As for fit.")] = None,
    sets: Sets = None,
) -> None:
    """Show what would be read: domains, classes, unreadable files and duplicates."""
    from s3dalc.report.check import describe_data

    if not (sources or targets):
        raise InputError("nothing to check. Give --source, --target or both.")
    settings, target = check_settings(_pairs(sets)), _one(targets, "--target") if targets else None
    lines, skipped = describe_data(sources or [], target, settings.bit_depth)
    print(printable("\n".join(lines)))
    if skipped and not settings.skip_unreadable:
        raise InputError(
            f"fit would stop at {listed(list(skipped), 3)}. Replace or remove the unreadable "
            "files, or set skip_unreadable=true."
        )


@app.command()
@plain_errors(resumes=False)
def export(
    run: Run,
    outs: Annotated[list[Path] | None, typer.Option("--out", help="Not RUN/model.onnx.")] = None,
    sets: Sets = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one ONNX model, with its preprocessing and class names in the metadata."""
    check_settings(given := _pairs(sets, ["backbone", "reject"]))
    out = _one(outs or [run / runfiles.EXPORT], "--out")
    inputs = [run / name for name in runfiles.MODEL_FILES]
    outputs.require_replaceable(out, inputs, overwrite, runfiles.is_export)
    outputs.require_writable_file(out, 0)

    from s3dalc.core.hardware import plain_cpu
    from s3dalc.run.export import export_onnx
    from s3dalc.run.saving import load_classifier

    hardware = plain_cpu().announced()
    classifier = load_classifier(run, hardware, given.get("backbone")).with_settings(given)
    outputs.refuse_inputs(out, classifier.backbone.files())
    export_onnx(classifier, out)
    _conclude(f"Wrote {out}", out)


def _conclude(message: str, out: Path) -> None:
    print(message, file=sys.stderr if outputs.is_stdout(out) else sys.stdout)


def _one(paths: list[Path], option: str) -> Path:
    if len(set(paths)) > 1:
        raise InputError(f"{option} is given more than once ({listed(paths)}). Give it once.")
    return Path(os.path.expanduser(paths[0]))


def _pairs(sets: list[str] | None, valid: list[str] | None = None) -> dict[str, Any]:
    if bare := [pair for pair in sets or [] if "=" not in pair]:
        raise InputError(f"--set {bare[0]} has no value. Write it as key=value.")
    pairs = {key.strip(): value.strip() for key, value in (p.split("=", 1) for p in sets or [])}
    if valid:
        refuse_unknown(pairs, valid)
    return {key: None if value == "null" else value for key, value in pairs.items()}


def main() -> None:
    own_process()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="s3dalc")
