"""Work that runs share: a task's survey, and the workers' jobs."""

import copy
import gc
import weakref
from dataclasses import replace

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import adapted, blobs, warmed_up
from s3dalc.core import progress
from s3dalc.learning.voting import survey
from s3dalc.study.workers import Shares


def test_a_stored_survey_gives_the_same_model_without_a_rehearsal(monkeypatch):
    model, task, chosen = warmed_up(blobs())

    def weights():
        return adapted(copy.deepcopy(model), replace(task, key="blobs"), chosen)[0].state_dict()

    first = weights()
    monkeypatch.setattr(survey, "rehearse", None)
    monkeypatch.setattr(survey, "description_of", None)
    torch.testing.assert_close(weights(), first, rtol=0, atol=0)


def test_a_survey_is_freed_with_its_task():
    model, task, _ = warmed_up(blobs())
    found = weakref.ref(survey.shared(survey.Survey, model, task))
    gc.disable()
    try:
        del task
        assert found() is None
    finally:
        gc.enable()


@settings(deadline=None, derandomize=True)
@given(st.integers(0, 30), st.integers(1, 5), st.randoms())
def test_every_job_is_taken_once_whatever_the_workers_speed(count, workers, random):
    shares = Shares(range(count), workers)
    busy, taken = [shares.of(worker) for worker in range(workers)], []
    while busy:
        if (job := next(worker := random.choice(busy), None)) is None:
            busy.remove(worker)
        else:
            taken.append(job)
    assert sorted(taken) == list(range(count))


def test_workers_of_one_speed_keep_to_their_own_stretch():
    shares = Shares("aabbcc", 3)
    assert list(zip(*map(shares.of, range(3)), strict=True)) == [("a", "b", "c")] * 2


def test_long_work_shows_its_progress(monkeypatch, capsys):
    adapted(*warmed_up(blobs()))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0)
    adapted(*warmed_up(blobs()))
    shown = capsys.readouterr().err
    assert all(title in shown for title in ("Warm-up", "Rehearsing", "Voting", "Adaptation"))
