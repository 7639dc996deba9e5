"""A t-SNE of the neck's output, for one run's sources and target."""

import math
from collections.abc import Sequence

import torch
from threadpoolctl import threadpool_limits

from s3dalc.core import distributed
from s3dalc.core.files import read_json
from s3dalc.core.store import remember, slot_for
from s3dalc.data.rows import evenly_spaced
from s3dalc.learning.model import Shape
from s3dalc.learning.registry import method_class
from s3dalc.learning.view import View
from s3dalc.run.runfiles import DESCRIPTION
from s3dalc.run.saving import load_weights
from s3dalc.study.jobs import Jobs
from s3dalc.study.plan import StudyRun
from s3dalc.study.results import stored_run

POINTS = 400  # of the target, and of all sources together


def project(jobs: Jobs, runs: Sequence[StudyRun]) -> None:
    from sklearn.manifold import TSNE  # slow to import

    (run,) = runs
    inputs = jobs.inputs(run)
    task, folder = inputs.task, stored_run(run.key, needs_model=True)
    assert folder
    shape = Shape(**read_json(folder / DESCRIPTION)["shape"])
    network = method_class(run.settings.method).network
    model = network(shape, inputs.backbone.top, inputs.hardware, run.settings)
    model.load_state_dict(load_weights(folder)[0])
    samples = [source.rows.sample(math.ceil(POINTS / len(task.sources))) for source in task.sources]
    views = [View.of(model, rows) for rows in (*samples, task.target.sample(POINTS))]
    embedded = torch.cat([view.embeddings for view in views]).cpu().numpy()
    tsne = TSNE(perplexity=min(30, len(embedded) / 4), max_iter=500, random_state=0)
    with threadpool_limits(1):  # so that every process draws the same picture
        points = tsne.fit_transform(embedded).astype(float).round(2).tolist()
    labels = inputs.target.labels[evenly_spaced(len(task.target), POINTS)]
    projected = {
        "method": run.settings.method,
        "domain": run.target,
        "sources": points[: -len(labels)],
        "target": points[-len(labels) :],
        "correct": (views[-1].predict()[1].cpu().numpy() == labels).tolist(),
    }
    if not distributed.rank():
        remember(slot_for("projections", run.key), projected)
