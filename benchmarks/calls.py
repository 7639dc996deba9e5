"""Every command and Python call, on a small input and on one ten times as large."""

import pickle
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.fixtures import PHOTO_SIZES, write_features, write_photos
from benchmarks.measure import Timing, command, in_turns
from s3dalc import S3DALC

PHOTOS, ROWS, CLASSES = 30, 3000, 10  # in each of three domains


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    for kind, measure in {"photos": _on_photos, "rows": _on_rows}.items():
        small, large = (measure(scratch / f"{kind} {times}", times) for times in (1, 10))
        for call, timing in small.items():
            seconds = timing.seconds, large[call].seconds
            yield "{}, {}: {:.2f} s; ten times as many {:.2f} s".format(kind, call, *seconds)


def _on_photos(folder: Path, times: int) -> dict[str, Timing]:
    for seed, name in enumerate("abt"):
        write_photos(folder / name, times * PHOTOS, PHOTO_SIZES["small"], CLASSES, seed)
    return _commands(folder, ["a", "b", "t"], "--set", "backbone=fast")


def _on_rows(folder: Path, times: int) -> dict[str, Timing]:
    write_features(folder, [times * ROWS] * 3, CLASSES)
    files = sorted(folder.iterdir())
    *sources, (x, y) = ((file["x"], file["y"]) for file in map(np.load, files))
    model, table = S3DALC(), pd.DataFrame(x)
    calls: dict[str, Callable[[], Any]] = {
        "fit": lambda: model.fit(sources, x),
        "predict": lambda: model.predict(x),
        "predict, a DataFrame": lambda: model.predict(table),
        "predict, one row": lambda: model.predict(x[:1]),
        "predict_proba": lambda: model.predict_proba(x),
        "score": lambda: model.score(x, y),
        "score_sample": lambda: model.score_sample({r: y[int(r)] for r in model.sample_}),
        "save": lambda: model.save(folder / "saved"),
        "load": lambda: S3DALC.load(folder / "saved"),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
    }
    timed = {f"S3DALC.{name}": timing for name, timing in in_turns(calls, 1).items()}
    return _commands(folder, files) | timed


def _commands(folder: Path, domains: list[Any], *settings: str) -> dict[str, Timing]:
    """The store starts empty, so the first `fit` compiles and encodes."""

    def s3dalc(*arguments: Any) -> Timing:
        return command([sys.executable, "-m", "s3dalc", *arguments], folder, folder / "store", 5)

    data = ["--source", domains[0], "--source", domains[1], "--target", domains[2]]
    timed = {"--help": s3dalc("--help"), "check": s3dalc("check", *data)}
    timed["fit"] = s3dalc("fit", *data, *settings, "--out", "run")
    sample = pd.read_csv(folder / "run/sample.csv")
    sample.assign(answer=np.arange(len(sample)) % CLASSES).to_csv(folder / "told.csv", index=False)
    again = ["--corrections", "told.csv", "--out", "again"]
    timed["fit again, with corrections"] = s3dalc("fit", *data, *settings, *again)
    timed["predict"] = s3dalc("predict", "run", domains[2], "--out", "labels.csv")
    timed["score"] = s3dalc("score", "run", "told.csv")
    return timed | {"export": s3dalc("export", "run")}
