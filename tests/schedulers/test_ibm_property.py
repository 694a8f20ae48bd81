"""bwhy's outlooks and options, held against the stand-in's own placement on random clusters."""

import re
from collections import Counter
from copy import deepcopy

import pytest

from support.ibm.changes import CHANGES
from support.ibm.random_cluster import with_a_troubled_job, with_a_waiting_job
from support.ibm.site import Served
from support.thorough import some

SEEDS, BATCH = 2000, 250
# These only lift what holds a job back. They are left out once it is proved to fit nowhere.
LIFTS = ("resume", "start-now", "drop-dependency")


def check_options(cluster, diagnosis, seed):
    checked = 0
    for action in diagnosis.actions:
        if action.kind in ("kill", *LIFTS) or not action.commands:
            continue
        changed = deepcopy(cluster)
        for program, *words in action.commands:
            CHANGES[program](changed, words)
        assert changed.outlook(changed.job()) == "in-time", (seed, action.commands)
        if action.kind == "switch-sooner":
            changed.schedule()
            assert changed.job().state == "RUN", (seed, action.commands)
        checked += 1
    return checked


@pytest.mark.parametrize("first", some(range(0, SEEDS, BATCH)))
def test_no_outlook_is_false_and_every_option_works(first):
    told = Counter()
    for seed in range(first, first + BATCH):
        cluster = with_a_waiting_job(seed)
        served = Served(cluster)
        diagnosis, truth = served.diagnose(), cluster.outlook(cluster.job())
        said = seed, truth, diagnosis.summary
        if diagnosis.outlook in ("in-time", "never"):
            assert diagnosis.outlook == truth, said
        # A held job needs someone to act, whatever else it would meet then.
        if diagnosis.outlook == "needs-action":
            assert truth != "in-time", said
        if cluster.job().state == "PEND" and truth != "never":
            assert "kill" not in [action.kind for action in diagnosis.actions], said
        assert not re.search(r"\bunknown\b", diagnosis.model_dump_json(exclude={"gaps"})), seed
        # The job that it depends on is diagnosed too.
        most = 24 if cluster.job().after else 12
        assert cluster.broken or len(served.scheduler_calls()) <= most, (seed, served.calls)
        told[truth] += 1
        told["right", truth] += diagnosis.outlook == truth
        told["options"] += check_options(cluster, diagnosis, seed)
    # Saying "cannot tell" every time would also never be false.
    assert told["right", "in-time"] > 0.7 * told["in-time"] > 20, told
    assert told["right", "never"] > 0.7 * told["never"] > 20, told
    assert told["options"] > 20, told


@pytest.mark.parametrize("first", some(range(0, 500, BATCH)))
def test_a_restart_is_accepted_and_can_run(first):
    checked = 0
    for seed in range(first, first + BATCH):
        cluster = with_a_troubled_job(seed)
        # A job that has ended loses nothing by a refusal, so an unread queue does not stop it.
        if "bqueues" not in cluster.broken:
            checked += check_options(cluster, Served(cluster).diagnose(), seed)
    assert checked > 80
