"""A t-SNE of the neck's output, for one run's sources and target."""

from collections.abc import Sequence

import torch
from sklearn.manifold import TSNE

from s3dalc.files import write_json
from s3dalc.runfiles import WEIGHTS
from s3dalc.store import new_entry, require_entry
from s3dalc.study.artifacts import projection_slot, run_slot
from s3dalc.study.inputs import Inputs
from s3dalc.study.plan import Run
from s3dalc.task import evenly_spaced
from s3dalc.tensorfile import load_tensors

POINTS = 400  # of the target, and of all sources together


def project(runs: Sequence[Run], inputs: Inputs, live: object) -> None:
    run = runs[0]
    task, answers = inputs.task(run)
    model = inputs.new_model(run, task)
    model.load_state_dict(load_tensors(require_entry(run_slot(run.key)) / WEIGHTS)[0])
    samples = [source.rows.sample(-(-POINTS // len(task.sources))) for source in task.sources]
    samples.append(task.target.sample(POINTS))
    embedded = torch.cat([model.view(rows).embeddings[0, 0] for rows in samples]).cpu().numpy()
    points = TSNE(
        perplexity=min(30, len(embedded) / 4), max_iter=500, random_state=0
    ).fit_transform(embedded)
    points = points.astype(float).round(2).tolist()
    on_target = len(samples[-1])
    predictions = model.view(samples[-1]).top()[1][0].cpu().numpy()
    correct = predictions == answers.target[evenly_spaced(len(task.target), POINTS)]
    projected = {"sources": points[:-on_target], "target": points[-on_target:]}
    with new_entry(projection_slot(run.key)) as file:
        write_json(file, projected | {"correct": correct.tolist()}, None)
