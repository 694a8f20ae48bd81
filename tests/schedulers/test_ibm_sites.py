"""IBM LSF as sites set it up, on the stand-in. Each test is one way in which a site can differ."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import anyio
import pytest

from bwhy_tools.base.progress import no_progress
from bwhy_tools.collect.snapshot import take_snapshot
from bwhy_tools.facts.caller import Pick
from bwhy_tools.facts.change import Change
from bwhy_tools.history.database import writing
from bwhy_tools.history.writer import add_sample
from bwhy_tools.schedulers.lsf.queue_tables import parse_queue_details
from bwhy_tools.schedulers.lsf.windows import next_opening, read_windows
from bwhy_tools.service.licenses import license_info
from bwhy_tools.service.sweep import sweep
from support.ibm.model import Cluster, Host, Job, Limit, Queue, Tokens
from support.ibm.site import Served
from support.incident import NOON
from support.slurm import commands_of

MEMORY_LIMIT = "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit"


def diagnose(*jobs, **cluster):
    return Served(Cluster(jobs=list(jobs), **cluster)).diagnose()


def running(job_id="100", host="cmp1", slots=8, user="bo", **details):
    return Job(job_id, user, state="RUN", slots=slots, placed={host: slots}, **details)


def ended(**details):
    slots = details.get("slots", 1)
    return Job(state="EXIT", placed={"cmp1": slots}, **details)


def verdict(diagnosis):
    return diagnosis.cause, diagnosis.outlook


def test_tokens_that_a_program_reports_are_counted_by_their_server():
    holder = running(slots=1, tokens=4)
    found = diagnose(holder, Job(tokens=1), tokens=Tokens("vcs", 10, is_dynamic=True, outside=6))
    assert verdict(found) == ("pend-license", "in-time")
    assert [(each.user, each.count) for each in found.license.holders] == [("bo", 4), ("eve", 6)]


def test_only_a_static_resource_can_be_too_small_for_good():
    assert diagnose(Job(tokens=5), tokens=Tokens("vcs", 4)).outlook == "never"
    unread = diagnose(Job(tokens=5), tokens=Tokens("vcs", 4), broken=("lsinfo",))
    assert unread.outlook is None
    assert "without knowing how much of vcs exists" in unread.summary


@pytest.mark.parametrize(("broken", "outlook"), [((), "never"), (("bmgroup",), None)])
def test_a_large_host_outside_the_queues_group_does_not_count(broken, outlook):
    found = diagnose(
        Job(memory=500000),
        hosts=[Host("cmp1", memory=257000), Host("big1", memory=1000000)],
        queues=[Queue("normal", hosts=("grp/",))],
        groups={"grp": ["cmp1"]},
        broken=broken,
    )
    assert found.outlook == outlook
    assert ("251.0 GB" if outlook else "which hosts belong to grp/") in found.summary


def test_a_request_that_only_the_queue_makes_is_read():
    found = diagnose(Job(), queues=[Queue("normal", memory=102400)])
    assert verdict(found) == ("pend-resources", "never")
    assert "100.0 GB" in found.summary


@pytest.mark.parametrize(
    ("suffix", "params", "outlook"),
    [
        ("/task", {}, "never"),
        ("", {"RESOURCE_RESERVE_PER_TASK": "Y"}, "never"),
        ("/host", {"RESOURCE_RESERVE_PER_TASK": "Y"}, "in-time"),
        ("/job", {}, "in-time"),
        ("", {}, "in-time"),
    ],
)
def test_memory_may_be_for_each_task(suffix, params, outlook):
    job = Job(slots=16, one_host=True, memory=32000, suffix=suffix)
    hosts = [Host("cmp1", slots=16, memory=256000)]
    assert diagnose(running(), job, hosts=hosts, params=params).outlook == outlook


@pytest.mark.parametrize("sorts_reasons", [False, True])
def test_hosts_that_it_could_never_use_do_not_hide_the_full_ones(sorts_reasons):
    hosts = [Host(f"cmp{n}", features=("rhel7",) if n < 4 else ()) for n in range(20)]
    others = [running(str(100 + n), f"cmp{n}") for n in range(4)]
    found = diagnose(*others, Job(feature="rhel7"), hosts=hosts, sorts_reasons=sorts_reasons)
    assert (*verdict(found), found.confidence) == ("pend-slots", "in-time", "confirmed")


def test_a_feature_that_no_host_has_is_named():
    found = diagnose(Job(feature="rhel9"), sorts_reasons=True)
    assert verdict(found) == ("pend-resources", "never")
    assert "rhel9" in found.summary


def test_one_hosts_limit_is_not_the_jobs():
    hosts = [Host(f"cmp{n}") for n in range(20)]
    others = [running(str(100 + n), f"cmp{n}", 1, memory=60000) for n in range(1, 20)]
    own = running("99", "cmp0", 2, "ada")
    limits = [Limit("h_max", 2, hosts=("cmp0",))]
    found = diagnose(own, *others, Job(memory=30000), hosts=hosts, limits=limits)
    assert (*verdict(found), found.confidence) == ("pend-resources", "in-time", "likely")


@pytest.mark.parametrize(("slots", "outlook"), [(16, "never"), (4, "in-time")])
def test_the_value_of_a_limit_is_read_from_the_reason(slots, outlook):
    found = diagnose(running(user="ada"), Job(slots=slots), limits=[Limit("u_max", 10)])
    assert verdict(found) == ("pend-user-limit", outlook)
    assert any("the limit u_max: 10 slots" in each.text for each in found.evidence)


@pytest.mark.parametrize(
    ("reason", "cause", "outlook", "word"),
    [
        ("The job's pre-exec command exited with non-zero status;", "pend-new", None, "pre-exec"),
        (
            "The queue's pre-exec command exited with non-zero status: 2 hosts;",
            "pend-new",
            None,
            "pre-exec",
        ),
        ("JOBS limit defined for the queue has been reached;", "pend-quota", "in-time", "limit"),
        ("JOBS limit defined for the project has been reached;", "pend-quota", "in-time", "limit"),
        ("Individual host based reasons;", "pend-slots", "in-time", "free slot"),
    ],
)
def test_more_reasons_are_understood(reason, cause, outlook, word):
    found = diagnose(running(), running("101", "cmp2"), Job(says=(reason,)))
    assert verdict(found) == (cause, outlook)
    assert word in found.summary


def test_condensed_groups_do_not_hide_a_jobs_neighbours():
    cluster = Cluster(groups={"grp": ["cmp1", "cmp2"]}, condenses_hosts=True)
    cluster.jobs = [running("7", slots=1, user="ada"), running("8", slots=1, user="ada")]
    batch = Served(cluster).sources().batch
    assert [job.hosts for job in anyio.run(batch.list_jobs, "ada")] == [("cmp1",), ("cmp1",)]
    assert anyio.run(batch.hosts).hosts["cmp1"].used_slots == 2


@pytest.mark.parametrize(
    ("conf", "version", "limit"),
    [
        ({}, "10.1.0.13", "8200MB"),
        (None, "10.1.0.13", "8200MB"),
        ({}, "9.1.3.0", "8396800"),
        ({"LSF_UNIT_FOR_LIMITS": "MB"}, "10.1.0.13", "8200"),
    ],
)
def test_a_memory_limit_is_spelled_in_the_unit_of_the_site(conf, version, limit):
    job = ended(ending=MEMORY_LIMIT, memory=4096, memory_limit=4096, used_memory=4096)
    found = diagnose(job, conf=conf, version=version)
    assert f"bmod -R rusage[mem=8200] -M {limit} 7" in commands_of(found)


def test_no_limit_is_offered_in_a_unit_that_is_not_known():
    job = ended(ending=MEMORY_LIMIT, memory=4096, memory_limit=4096, used_memory=4096)
    assert commands_of(diagnose(job, conf=None, version="9.1.3.0")) == []


@pytest.mark.parametrize(("limit", "raised"), [(32000, 64000), (4000, 8000)])
def test_more_memory_for_each_task_is_divided_among_them(limit, raised):
    request = {"slots": 8, "one_host": True, "memory": 4000, "suffix": "/task"}
    job = ended(ending=MEMORY_LIMIT, memory_limit=limit, used_memory=32000, **request)
    found = diagnose(job, hosts=[Host("cmp1", memory=256000)])
    assert f"bmod -R rusage[mem=8000/task] span[hosts=1] -M {raised} 7" in commands_of(found)


@pytest.mark.parametrize(("features", "moves"), [(("rhel7",), True), (("rhel9",), False)])
def test_a_job_is_moved_only_to_a_host_that_it_selects(features, moves):
    hosts = [Host("cmp1", features=("rhel7",), load=40), Host("cmp2", features=features)]
    found = diagnose(running("7", slots=1, user="ada", feature="rhel7", cpu=700), hosts=hosts)
    assert found.cause == "host-overload"
    assert ("bmod -m cmp2 7" in commands_of(found)) == moves


@pytest.mark.parametrize(
    ("other", "is_offered"),
    [
        ({}, True),
        ({"users": ("dv/",)}, True),
        ({"users": ("bo",)}, False),
        ({"policies": ("ONLY_INTERACTIVE",)}, False),
        ({"run_limit": 30}, False),
        ({"feature": "rhel9"}, False),
    ],
)
def test_a_switch_is_offered_only_to_a_queue_that_takes_the_job(other, is_offered):
    queues = [Queue("normal", is_active=False), Queue("other", **other)]
    found = diagnose(Job(), queues=queues, user_groups={"dv": ["ada"]})
    assert commands_of(found) == ["bswitch other 7"] * is_offered


@pytest.mark.parametrize(
    ("stopped_by", "params", "may_resume"),
    [
        ("user", {}, True),
        ("LSF admin or root", {}, False),
        ("LSF admin or root", {"ENABLE_USER_RESUME": "Y"}, True),
    ],
)
def test_what_an_administrator_stopped_is_theirs_to_resume(stopped_by, params, may_resume):
    found = diagnose(Job(state="USUSP", placed={"cmp1": 1}, stopped_by=stopped_by), params=params)
    assert ("bresume 7" in commands_of(found)) == may_resume
    assert may_resume or "ask-admin" in [action.kind for action in found.actions]


@pytest.mark.parametrize(
    ("near", "switches", "command"),
    [
        ({"run_limit": 65}, ["LSB_MOD_ALL_JOBS"], "bmod -W 130 7"),
        ({"run_limit": 65}, [], None),
        ({"run_limit": 600}, ["LSB_MOD_ALL_JOBS"], None),
        ({"memory_limit": 110}, ["LSB_MOD_ALL_JOBS", "LSB_JOB_MEMLIMIT"], "bmod -M 200 7"),
        ({"memory_limit": 110}, ["LSB_MOD_ALL_JOBS"], None),
        ({"cpu_limit": 65}, ["LSB_MOD_ALL_JOBS", "LSB_JOB_CPULIMIT"], "bmod -c 130 7"),
        ({"cpu_limit": 65}, ["LSB_MOD_ALL_JOBS"], None),
    ],
)
def test_a_working_job_near_a_limit_gets_more_in_place(near, switches, command, private_home):
    conf = {"LSF_UNIT_FOR_LIMITS": "MB"} | dict.fromkeys(switches, "Y")
    served = Served(Cluster(jobs=[running("7", slots=1, user="ada", **near)], conf=conf))
    found = served.diagnose(with_menus=True)
    assert commands_of(found) == [command] * bool(command)
    if command:
        outcome = anyio.run(served.approvals().apply, found.menu, Pick(2, "terminal"), no_progress)
        assert (outcome.status, served.cluster.job().restarts) == ("done", 0)


def test_a_reservation_is_raised_in_place():
    cluster = Cluster(jobs=[running("7", slots=1, user="ada", memory=100)])
    cluster.conf["LSB_MOD_ALL_JOBS"] = "Y"
    batch = Served(cluster).sources().batch
    [job] = anyio.run(batch.find_jobs, "7")
    [step] = anyio.run(batch.changes.steps, job, Change("extend-reservation", memory_mb=900))
    assert step.argv == ["bmod", "-R", "rusage[mem=900]", "7"]


@pytest.mark.parametrize("heading", ["RUN_WINDOW", "RUN_WINDOWS"])
def test_a_run_window_is_read(heading):
    text = f"QUEUE: q\nPRIO NICE STATUS\n1 0 Open:Inact_Win\n\n{heading}: 20:00-8:00\n"
    [queue] = parse_queue_details(text, NOON, "MB")
    assert (queue.opens_at, queue.run_window_seconds) == (NOON + timedelta(hours=8), 12 * 3600)


def test_a_bulk_kill_is_a_persons():
    found = diagnose(ended(ending="TERM_BUCKET_KILL: job killed with bkill -b"))
    assert found.cause == "exit-killed"
    assert "scheduler or the system" not in found.summary


@pytest.mark.parametrize(("level", "is_told"), [("2", True), ("0", False)])
def test_a_sweep_says_that_jobs_are_hidden(level, is_told):
    served = Served(Cluster(jobs=[running()], params={"SECURE_JOB_INFO_LEVEL": level}))
    gaps = anyio.run(sweep, served, None)[0].gaps
    assert any("SECURE_JOB_INFO_LEVEL=2" in gap for gap in gaps) == is_told


def test_license_scheduler_names_the_jobs_behind_its_tokens():
    # Two jobs of one user on one host, which a license server cannot tell apart.
    jobs = [running("100", slots=1, tokens=3, cpu=2), running("101", slots=1), Job(tokens=2)]
    served = Served(Cluster(jobs=jobs, tokens=Tokens("vcs", 4), has_license_scheduler=True))
    found = served.diagnose()
    assert verdict(found) == ("pend-license", "in-time")
    assert "blstat" in [each.source for each in found.evidence]
    by_server = anyio.run(license_info, served, "vcs", None, None, None).features[0]
    assert [(each.jobs, each.ambiguous, each.idle) for each in by_server.holdings] == [
        (["100"], False, True)
    ]


def test_a_closed_window_gives_its_opening_and_a_queue_that_is_open():
    queues = [Queue("normal", closed_window="1:00-5:00"), Queue("day")]
    found = diagnose(Job(), queues=queues)
    assert verdict(found) == ("pend-queue-closed", "in-time")
    start = found.start_estimate
    assert (start.at, start.basis) == (NOON + timedelta(hours=13), "window")
    assert "The queue day would take it" in start.sooner[0].text


@pytest.mark.parametrize(
    ("dispatch", "run", "opens"),
    [
        ("20:00-8:30", "", "Tue 20:00"),
        ("19-23 13:15-14", "", "Tue 13:15"),
        ("5:19:00-1:8:30", "", "Fri 19:00"),
        ("20:00-8:30", "0:0:00-0:6:00", "Sun 00:00"),
    ],
)
def test_windows_open_at_their_next_start(dispatch, run, opens):
    tuesday = NOON + timedelta(days=(1 - NOON.weekday()) % 7)
    kinds = [read_windows(text) for text in (dispatch, run) if text]
    assert f"{next_opening(kinds, tuesday):%a %H:%M}" == opens


def test_a_default_limit_is_not_the_most_that_a_queue_allows():
    text = "QUEUE: q\nPRIO NICE STATUS\n1 0 Open:Active\nDEFAULT LIMITS:\n RUNLIMIT\n 15.0 min\n\n"
    assert parse_queue_details(text, NOON, "MB")[0].run_limit_seconds is None
    text += "MAXIMUM LIMITS:\n RUNLIMIT\n 60.0 min of host\n\n TASKLIMIT\n 2 4 16\n"
    [queue] = parse_queue_details(text, NOON, "MB")
    assert (queue.run_limit_seconds, queue.least_tasks, queue.most_tasks) == (3600, 2, 16)


def test_place_estimate_and_a_smaller_request():
    estimate = f"{NOON + timedelta(days=3):%a %b %e %H:%M:%S}"
    job = Job(slots=8, one_host=True, estimate=estimate)
    others = [running(slots=2), running("101", "cmp2", 5), Job("6", "bo", slots=16)]
    start = diagnose(*others, job).start_estimate
    assert (start.place, start.basis, start.at) == (2, "scheduler", NOON + timedelta(days=3))
    assert [each.text for each in start.sooner] == ["There is room now for 6 of its slots"]


def test_no_place_is_given_where_others_jobs_are_hidden():
    jobs = [running(), running("101", "cmp2"), Job("6", "bo"), Job()]
    assert diagnose(*jobs, params={"SECURE_JOB_INFO_LEVEL": "2"}).start_estimate is None


def test_the_usual_wait_comes_from_the_history(tmp_path):
    path = tmp_path / "history.db"
    earlier = [running(str(n), slots=1) for n in range(20, 25)]
    snapshot = anyio.run(take_snapshot, Served(Cluster(jobs=earlier)).sources())
    with writing(path) as db:
        add_sample(db, snapshot, [])
    cluster = Cluster(jobs=[running(), running("101", "cmp2"), Job()])
    start = Served(cluster, history_file=path).diagnose().start_estimate
    assert (start.usual_wait_seconds, start.notes[-1].source) == (300, "history")
    # Version 1 may lack the table.
    with closing(sqlite3.connect(path)) as db:
        db.executescript("DROP TABLE starts; PRAGMA user_version = 1")
    assert Served(cluster, history_file=path).diagnose().start_estimate.usual_wait_seconds is None
