"""What the sweep does to be quick gives the same answers as the long way."""

import re
from datetime import timedelta
from itertools import product

import pytest

from bwhy_tools.base.wording import say
from bwhy_tools.checks.activity import Pace, assess
from bwhy_tools.checks.pending.fit import fit
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.host import Host, Limit, Queue
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.request import Request
from bwhy_tools.licenses import flexnet
from bwhy_tools.schedulers.lsf.brief_format import BriefReader
from bwhy_tools.schedulers.lsf.long_format import Reading, parse_jobs
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.schedulers.slurm.job_rows import read_jobs
from bwhy_tools.schedulers.slurm.rows import Row
from bwhy_tools.sweep.started import paces_of
from bwhy_tools.sweep.waiting import Limits, waiting_evidence
from farm import MORNING, SERVER, Farm
from support.slurm import SlurmCluster

READING = Reading("bjobs", Calendar(MORNING, MORNING.tzinfo))


def ago(seconds):
    return MORNING - timedelta(seconds=seconds)


def test_a_job_that_is_not_assessed_would_have_had_an_unknown_pace():
    running = Job("7", "al", "RUN", Phase.RUNNING, "q", "bjobs", MORNING, run_seconds=1000)
    # A negative age is a clock that is ahead of ours.
    ages = (-700, -30, 0, 300, 599, 600, 5000)
    trails = [
        CpuTrail(cpu, ago(60), ago(still), has_moved)
        for cpu, still, has_moved in product((0, 300, 900), ages, (False, True))
    ]
    spared = 0
    for cpu, age, trail in product((None, 0, 299, 300, 900), (None, *ages), (None, *trails)):
        job = running._replace(cpu_seconds=cpu, usage_at=None if age is None else ago(age))
        paces = paces_of([job], {"7": trail} if trail else {})
        assert paces.get("7", Pace.UNKNOWN) is assess(job, trail=trail).pace, (job, trail)
        spared += not paces
    assert spared > 100


def test_a_plain_holder_is_read_like_any_other(monkeypatch):
    people = ["al cmp1", "al cmp1.lab", "Jo Doe pc1", "王 pc2", "al\tx cmp1", "al (v2) cmp1"]
    endings = ["", ", 3 licenses", ", PID: 12", ", 1 license, PID: 12 ", " (linger: 60)", "\r"]
    farm = Farm()
    lines = [f"{farm.holder(who).rstrip()}{end}\n" for who, end in product(people, endings)]
    text = farm.feature("Solver", 99, 60, lines).outputs()[f"lmstat -a -c {SERVER}"]
    quick = flexnet.parse_lmstat(text, SERVER)
    monkeypatch.setattr(flexnet, "_PLAIN_HOLDER", re.compile("(?!)"))
    assert quick == flexnet.parse_lmstat(text, SERVER)
    assert len(quick.features[0].checkouts) == len(lines)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(r".*: Started .*\n", r"\g<0>\g<0>", text),
        lambda text: re.sub(r".*: Started .*\n", "", text),
        lambda text: text.partition(": Submitted")[0],
        lambda text: text.replace("Name <run>", "Name <x>, User <root>"),
    ],
    ids=["started twice", "never started", "cut short", "imitates a field"],
)
def test_an_unusual_record_is_left_to_the_full_reader(change):
    records = Farm().running(7, "al", "cmp1").running(8, "bo", "cmp1").records
    reader = BriefReader(READING)
    jobs = reader.read(change(records["7"]) + records["8"])
    assert ([job.id for job in jobs], reader.unclear) == (["8"], ["7"])


def test_a_job_that_waits_again_has_nothing_of_its_last_run():
    [job] = BriefReader(READING).read(Farm().running(7, "al", "cmp1", state="PEND").records["7"])
    assert (job.hosts, job.started_at, job.cpu_seconds, job.pids) == ((), None, None, ())


@pytest.mark.parametrize("name", ["t[{}]", "t[1-99]", "[{}]", "a[9]b[{}]"])
def test_lsf_elements_that_look_alike_are_read_as_each_would_be_alone(name):
    files = ", Output File <out/%J.%I>, Error File <err/>"
    farm = Farm().pending(7, "al", "New job", submit=files).pending(8, "al", "No slots")
    records = [
        farm.records["8" if index == 11 else "7"]
        .replace("Job <8>", "Job <7>")
        .replace("<7>, Job Name <run>", f"<7[{index}]>, Job Name <{name.format(index)}>")
        for index in range(8, 15)
    ]
    for read in (lambda text: parse_jobs(text, READING), BriefReader(READING).read):
        assert read("".join(records)) == [job for record in records for job in read(record)]
    assert parse_jobs("".join(records), READING)[2].output_file == "/home/al/out/7.10"


@pytest.mark.parametrize("dependency", ["", "afterok:5(unfulfilled)", "aftercorr:5_*(unfulfilled)"])
def test_slurm_elements_that_look_alike_are_read_as_each_would_be_alone(dependency):
    cluster = SlurmCluster().job("7_0").job("7_1")
    for index, reason in enumerate(["Priority", "Priority", "JobHeldUser", "Priority"], 2):
        cluster.pending(reason, f"7_{index}", Dependency=dependency)
    rows, when = list(map(Row, cluster.jobs)), ("squeue", MORNING, MORNING.tzinfo)
    assert list(read_jobs(rows, *when)) == [next(read_jobs([row], *when)) for row in rows]


def test_jobs_share_a_fit_only_where_each_would_have_got_the_same():
    hosts = [Host("cmp1", "ok", total_mem_mb=8000, max_slots=8, accepts_jobs=True, is_out=False)]
    queues = {"q": Queue("q", "Open", True, True, run_window_seconds=3600)}
    limits = Limits(queues, {"bo": [Limit(say("limit.queue", queue="q"), "slots", 2, 0, "busers")]})
    waiting = Job("7", "al", "PEND", Phase.PENDING, "q", "bjobs", MORNING)
    requests = [Request(f"mem={each}", mem_mb=each) for each in (100, 9000)]
    choices = product(("al", "bo", "cy"), (1, 4, 9), requests, (None, 7200), ({}, {"vcs": 1}))
    names = "user", "slots", "request", "run_limit_seconds", "reserves"
    looks = [[waiting._replace(**dict(zip(names, each, strict=True)))] for each in choices]
    found = [each for each, _ in waiting_evidence(looks, hosts, limits, None)]
    for each in found:
        assert each.pending.fit == fit(each.job, each.pending.queue, each.pending.layout), each.job
    assert len({each.pending.fit.verdict for each in found}) == 3
    assert len({id(each.pending.fit) for each in found}) < len(found)
