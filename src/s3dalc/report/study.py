"""A study's report: Markdown for GitHub, one HTML page, and each table as CSV and LaTeX."""

from collections.abc import Iterator
from pathlib import Path

from s3dalc.core.errors import listed
from s3dalc.core.sheets import write_csv
from s3dalc.data.reading import describe_shared
from s3dalc.report import figures, tables
from s3dalc.report.blocks import Section, markdown_text
from s3dalc.report.claims import claims
from s3dalc.report.outcomes import Outcomes
from s3dalc.report.pages import data_uri, write_page


def write_report(outcomes: Outcomes, folder: Path) -> None:
    sections = list(_sections(outcomes))
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    written = [table for section in sections for table in section.tables]
    if "sweeps" in outcomes.studies and outcomes.targets:
        written.append(tables.sweeps(outcomes))
    for table in written:
        write_csv(folder / "tables" / f"{table.name}.csv", table.csv_rows())
        (folder / "tables" / f"{table.name}.tex").write_text(table.latex(), "utf-8", "replace")
    for picture in (picture for section in sections for picture in section.pictures):
        (folder / "figures" / f"{picture.name}.png").write_bytes(picture.png)
    page = {"title": outcomes.manifest.title, "intro": _intro(outcomes), "sections": sections}
    write_page(folder / "README.md", "study.md", text=markdown_text, **page)
    write_page(folder / "report.html", "study.html", data_uri=data_uri, **page)


def _intro(outcomes: Outcomes) -> list[str]:
    manifest = outcomes.manifest
    sizes = ", ".join(f"{name} {entry['items']:,}" for name, entry in manifest.domains.items())
    spec, precision = outcomes.features.backbone, outcomes.features.precision
    how = f", at {spec.image_size} pixels, in {precision}" if spec else ""
    changed = ", ".join(f"{name}={value}" for name, value in outcomes.differences.items())
    lines = [
        f"{len(manifest.classes)} classes; {sizes}. Each target is adapted from all other "
        f"labelled domains. Backbone: {outcomes.backbone}{how}. "
        f"Seeds: {listed(outcomes.seeds)}. Written by dvc repro.",
        f"Settings that differ from the defaults: {changed or 'none'}.",
    ]
    lines += describe_shared(manifest.shared_items)
    lines += [f"Left out, unreadable: {path} ({why})." for path, why in manifest.skipped.items()]
    for target in outcomes.targets:
        counts = zip(manifest.classes, manifest.domains[target]["class_counts"], strict=True)
        known = set(manifest.known_classes(target))
        if unknown := [name for name, count in counts if count and name not in known]:
            lines.append(f"Only {target} has {listed(unknown, 50)}: counted wrong there.")
    if outcomes.unlabelled:
        lines.append(
            f"No labels, so no accuracy, for {listed(outcomes.unlabelled)}. "
            "The predictions are in artifacts/models."
        )
    return lines + ([f"Data: {outcomes.dataset.credit}"] if outcomes.dataset.credit else [])


def _sections(outcomes: Outcomes) -> Iterator[Section]:
    if outcomes.targets:
        yield from _main_results(outcomes)
        yield from _studies(outcomes)
    if (rehearsals := tables.rehearsals(outcomes)).rows:
        yield Section(
            "What the rehearsals chose",
            "Several ways of labelling vote. Each source plays the target for the others, which "
            "shows whose vote to trust, with no target label. For the first seed.",
            [rehearsals],
        )
    yield Section(
        "Estimated class shares",
        "The share of each target that is given each label, in %.",
        [tables.class_shares(outcomes)],
    )
    if outcomes.targets and (judged := claims(outcomes)).rows:
        yield Section(
            "The paper's claims",
            "Each difference is a mean over targets, paired by seed, with its 95% t interval over "
            "seeds; above zero favours the claim. A claim is within noise if the interval holds "
            "zero, or if there is one seed.",
            [judged],
        )
    yield Section(
        "Settings",
        "What made the runs above. A study changes only the setting that it names.",
        [tables.settings(outcomes)],
    )


def _main_results(outcomes: Outcomes) -> Iterator[Section]:
    where = "the test lists" if outcomes.manifest.holdouts else "the images adapted to"
    text = f"In %, of the last model, on {where}: mean ± standard deviation over seeds."
    if "baselines" in outcomes.studies:
        text += " Single Best picks its source with target labels; no other row sees them."
    yield Section("Accuracy", text, [tables.accuracy(outcomes)])
    if outcomes.dataset.quoted:
        yield Section(
            "Quoted from the paper",
            "Not measured here, and with another backbone or recipe. The authors' code keeps the "
            f"checkpoint that is best by target labels. {outcomes.dataset.quoted_note}",
            [tables.quoted(outcomes)],
        )
    if (oracle := tables.oracle(outcomes)).rows:
        curves = {"accuracy": "accuracy (%)", "selection_rate": "target selected (%)"}
        yield Section(
            "Training",
            "The oracle is the round that is best by target labels. It is there to compare with "
            "the paper, and is not a result. Bands run from the lowest seed to the highest.",
            [oracle],
            [figures.training_curves(outcomes, *curve) for curve in curves.items()],
        )
    yield Section(
        "Confidence",
        "Accuracy as estimated, on all rows, and on those of highest confidence; and expected "
        "calibration error over 15 bins. In %, averaged over targets.",
        [tables.confidence(outcomes)],
    )


def _studies(outcomes: Outcomes) -> Iterator[Section]:
    if "label_shift" in outcomes.studies:
        yield Section(
            "Label shift",
            "Each target is cut to a 10:1 long tail, or loses half its classes, in an order drawn "
            "from the seed. The worst change is from the warm-up, over natural and shifted tasks. "
            "Share error is the total variation between estimated and true class shares, in %.",
            [tables.label_shift(outcomes), tables.harm(outcomes)],
        )
    if "ablations" in outcomes.studies:
        yield Section("Ablations", "As the paper's Table 3.", [tables.ablations(outcomes)])
    if "sweeps" in outcomes.studies:
        yield Section(
            "Sensitivity to τ and μ",
            "As the paper's Figures 3 and 4. Bands run from the lowest seed to the highest; the "
            "numbers are in tables/sweeps.csv.",
            pictures=[figures.sweeps(outcomes)],
        )
    if "pseudo_labels" in outcomes.studies:
        yield Section(
            "Pseudo-labels",
            "As the paper's Table 4 and Figures 1 and 5, from the last pseudo-labels, averaged "
            "over seeds. A class's ratio is its share of the pseudo-labels over its true share: "
            "it is hard below 1, and easy otherwise.",
            [tables.pseudo_labels(outcomes)],
            [figures.pseudo_labels(outcomes)],
        )
        yield Section(
            "Thresholds after the warm-up",
            "As the paper's Figure 2, for the first seed.",
            pictures=[figures.thresholds(outcomes)],
        )
    if outcomes.projections:
        yield Section(
            "Features before and after adaptation",
            "A t-SNE of the neck's output on a sample, for the first target and seed.",
            pictures=[figures.projections(outcomes)],
        )
