"""One run on a user's own domains, for the command and the estimator."""

from collections.abc import Callable
from dataclasses import replace

from s3dalc.backbones.backbone import choose_backbone
from s3dalc.config.settings import Settings
from s3dalc.core import distributed
from s3dalc.core.errors import InputError
from s3dalc.core.hardware import Hardware
from s3dalc.core.store import key_of, sweep_store
from s3dalc.data.classes import label_numbers, unknown_classes
from s3dalc.data.images import UnreadableError
from s3dalc.data.reading import Domains, scan_domains
from s3dalc.learning.phases import surveying_meanwhile
from s3dalc.run.inputs import Inputs
from s3dalc.run.result import Result
from s3dalc.run.run import Run
from s3dalc.run.training import Training, require_feasible


def fit(
    given: Domains,
    settings: Settings,
    hardware: Hardware,
    deliver: Callable[[Domains, Result], None] | None = None,
) -> Result:
    """If `deliver` fails to write the result, the same fit will finish without training."""
    require_feasible(settings, len(given.target), given.classes)
    if given.answers and settings.method == "warmup":
        raise InputError("method=warmup never sees the target, so it cannot learn corrections.")
    backbone = choose_backbone(settings, given.target, hardware)
    if backbone.spec or deliver:
        sweep_store()
    cached = backbone.fits_in_cache(given.all, settings.cache_gb)
    try:
        *sources, target = (backbone.encode(d, given.classes, cached) for d in given.all)
    except UnreadableError:  # a file has changed since the scan
        if distributed.world_size() > 1:  # the other ranks would not come along
            raise
        again = scan_domains(given.all, settings.skip_unreadable, settings.bit_depth)
        classes = given.classes if given.answers else again.classes
        given = Domains(
            again.sources, again.target, classes, given.skipped | again.skipped, given.answers
        )
        *sources, target = (backbone.encode(d, given.classes, cached) for d in given.all)
    classes, width = given.classes, backbone.width(given.target)
    label_type = given.sources[0].label_type
    inputs = Inputs(sources, target, classes, backbone, width, hardware, label_type, given.columns)
    told = [given.answers.get(item, "") for item in given.target.digests]
    if given.answers:
        inputs = replace(inputs, answers=label_numbers(told, classes)[target.rows.order.numpy()])
    run = Run(
        settings.sized(list(map(len, given.sources)), len(given.target), len(classes), width),
        key_of(backbone.key(), [(source.digests, source.labels) for source in given.sources]),
        key_of(given.target.digests, given.answers),
    )

    training = Training(inputs, [run], keeps_end=bool(deliver))
    with surveying_meanwhile(inputs.new_model(run.settings), inputs.task):
        model = training.warm_up()[0]
    (result,) = training.adapt(model)
    result.metrics.update(
        unknown_classes=unknown_classes(given.target.labels, classes),
        shared_items=given.shared,
        skipped=given.skipped,
    )
    if given.answers:
        result = replace(result, classifier=replace(result.classifier, answers=given.answers))
        pairs = zip(given.target.paths, told, strict=True)
        result.metrics["corrections"] = {path: label for path, label in pairs if label}
    if deliver and not distributed.rank():
        deliver(given, result)
    training.finish()
    return result
