"""Run by test_training.py, alone and under torchrun: a few rounds with no batch norm."""

import sys

import torch
from safetensors.torch import save_file
from torch import nn

from helpers import adapted, blobs, warmed_up
from s3dalc.core import distributed
from s3dalc.learning.optimiser import Adam

# An odd batch, so that the ranks' shares differ.
model, task, settings = warmed_up(blobs(rows=101), method="s3dalc", batch_size=7, adapt_steps=10)
model.neck[1] = nn.Identity()
recorded, step = {}, Adam.step


def record_then_step(optimiser):
    for number, parameter in enumerate(model.parameters()):
        recorded.setdefault(f"gradient{number}", parameter.grad.clone())
    step(optimiser)


Adam.step = record_then_step
with distributed.process_group(torch.device("cpu")):
    _, rounds = adapted(model, task, settings)
    for name in ("source_weights", "thresholds", "pseudo_labels"):
        recorded[name] = torch.stack([record[name] for record in rounds])
    save_file(recorded, f"{sys.argv[1]}{distributed.rank()}")
