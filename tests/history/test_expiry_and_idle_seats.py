"""What `watch` tells of an expiry, and the administrator's message on an idle holder."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import anyio

from bwhy_tools.service.sweep import sweep
from farm import MORNING, Farm
from support.incident import diagnose, replaying
from support.timeline import Timeline


def expiring(days_later):
    farm = Farm(MORNING + timedelta(days=days_later)).running(1, "bo", "cmp1", idle=1)
    farm.feature("Solver", 2, 1, [farm.holder("bo cmp1")])
    farm.features["Solver"] = farm.features["Solver"].replace("permanent", "30-mar-2027")
    return farm


def test_an_expiry_is_posted_when_it_nears_in_its_last_days_and_when_past(tmp_path):
    metrics = tmp_path / "bwhy.prom"
    timeline = Timeline(tmp_path / "h.db", webhook_url="http://127.0.0.1/", metrics_file=metrics)
    soon = []
    for days in (0, 6, 7, 17, 20, 21, 22):
        timeline.sample(expiring(days))
        soon.append('bwhy_license_features_expiring{server="27000@lic01"} 1' in metrics.read_text())
    assert soon == [False, True, True, True, True, False, False]
    with closing(sqlite3.connect(timeline.history_path)) as db:
        events = [json.loads(text) for [text] in db.execute("SELECT event FROM outbox")]
    assert [each["text"].rpartition(": ")[2] for each in events] == [
        "14",
        "3",
        "expired on 2027-03-30",
    ]
    [line] = [x for x in metrics.read_text().splitlines() if x.startswith("bwhy_license_expiry")]
    assert float(line.split()[-1]) == MORNING.replace(day=31, hour=0).timestamp()


def held(idle=0.0, twin=False, state="RUN"):
    farm = Farm().running(5, "bo", "cmp1", 9, idle, state=state)
    farm.running(7, "ada", "cmp2").silent(5, 7)
    if twin:
        farm.running(6, "bo", "cmp1", 9, idle)
    holders = [farm.holder("cy ws1"), farm.holder("bo cmp1", 8).replace(" 11)", " 3402)")]
    return farm.feature("Solver", 2, 2, holders, ["ada cmp2"])


def messages(farm):
    waiter = diagnose(farm.document("ada", "7"))
    swept, _ = anyio.run(sweep, replaying(farm.document()), None)
    menus = [waiter.actions, *(each.actions for each in swept.suggestions)]
    assert "lmremove" not in str([each.commands for menu in menus for each in menu])
    return [x.message for menu in menus for x in menu if "lmremove" in (x.message or "")]


def test_the_administrator_is_told_to_suspend_first_and_remove_by_handle():
    found = messages(held())
    assert len(found) == 2
    for message in found:
        commands = message.split("`")[1::2]
        remove = "lmutil lmremove -c 27000@lic01 -h Solver lic01 27000 3402"
        assert commands == ["bwhy 5", "bstop 5", remove, "bresume 5"]


def test_a_job_that_somebody_has_suspended_is_not_to_be_resumed():
    found = messages(held(state="USUSP"))
    assert found
    assert not [each for each in found if "bstop" in each or "bresume" in each]


def test_no_seat_is_to_be_taken_from_a_job_that_works_or_may_not_be_the_holder():
    assert messages(held(idle=0.9)) == messages(held(twin=True)) == []
