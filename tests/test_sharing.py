"""Work that runs share: a task's survey, and the workers' jobs."""

import copy
import gc
import threading
import time
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import adapted, blobs, warmed_up
from s3dalc import S3DALC
from s3dalc.core import progress
from s3dalc.learning import phases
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


def test_a_survey_beside_the_warm_up_changes_nothing(monkeypatch):
    *sources, (x, _) = blobs()
    found = []
    for count in (1, 2):
        monkeypatch.setattr(phases, "cores", lambda count=count: count)
        found.append(S3DALC(warmup_steps=60, adapt_steps=40).fit(sources, x).confidence_)
    assert (found[0] == found[1]).all()


def test_an_interruption_stops_a_survey_beside_the_warm_up(monkeypatch):
    model, task, _ = warmed_up(blobs())
    began, held = threading.Event(), []

    def for_long(*_):
        for number in range(1000):
            began.set()
            held.append(number)
            yield time.sleep(0.01)

    monkeypatch.setattr(phases, "cores", lambda: 2)
    monkeypatch.setattr(survey, "rehearse", for_long)
    with pytest.raises(KeyboardInterrupt), phases.surveying_meanwhile(model, task):
        began.wait(60)
        raise KeyboardInterrupt
    assert 0 < len(held) < 1000
