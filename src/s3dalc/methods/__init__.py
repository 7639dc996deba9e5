"""The table of methods. It loads without torch, so that runs can be planned quickly."""

from dataclasses import dataclass

THRESHOLD_SETTINGS = ("tau", "tukey_lambda", "phi", "fixed_threshold", "weigh_sources", "prior",
                      "strict_threshold")  # fmt: skip


@dataclass(frozen=True)
class Entry:
    title: str
    location: str  # module:class, in this package
    reads: tuple[str, ...] = ()  # its own settings; a change to any other does not rerun it
    heads: int | None = None  # None for one per source
    shared_heads: bool = False  # every head learns from every source
    builds_on: tuple[str, ...] = ()  # other modules here whose code decides its results


METHODS = {
    "warmup": Entry("Warm-up only", "warmup:Unadapted", ("weigh_sources",)),
    "s3dalc": Entry(
        "S³DA-LC", "s3dalc:S3dalc", (*THRESHOLD_SETTINGS, "target_loss", "target_batches")
    ),
    "s3dalc_plus": Entry(
        "S³DA-LC+",
        "s3dalc_plus:S3dalcPlus",
        THRESHOLD_SETTINGS,
        builds_on=("s3dalc", "teacher", "neighbours", "splits"),
    ),
    "dan": Entry("DAN", "dan:Dan", ("baseline_weight",), heads=1, shared_heads=True),
    "coral": Entry("Deep CORAL", "coral:Coral", ("baseline_weight",), heads=1, shared_heads=True),
    "mcd": Entry("MCD", "mcd:Mcd", ("baseline_weight",), heads=2, shared_heads=True),
    "simpal": Entry("SImpAl", "simpal:Simpal", ("baseline_weight",), shared_heads=True),
    "decision": Entry("DECISION", "decision:Decision", ("baseline_weight",)),
}
