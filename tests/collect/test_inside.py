"""A look inside a job: how it gets there, what it may show, and what it forbids."""

import anyio
import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import no_progress
from bwhy_tools.collect import inside
from bwhy_tools.facts.caller import Caller, Pick
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.service.capture import capture
from bwhy_tools.service.diagnose import diagnose_jobs, investigate
from bwhy_tools.service.sweep import sweep
from farm import Farm
from support.incident import SERVER, TABLE_HEADING, Incident, feature, lmstat
from support.inspections import host, printed, process, stack

WAIT = "Waiting for license Pro\n"
FULL = feature("Pro", 1, ["bo ws1"])
QUEUED = feature("Pro", 1, ["bo ws1"], ["ada cmp1"])
PAUSE = {"name": "poll", "timed": True}
SOCKET = {"inode": 4, "local": "10.0.0.1:40000", "peer": "10.0.0.5:27000", "since_received": 900}
COPY = {"fd": 4, "target": "/proj/run/copy.bin", "inode": 8, "writes": True, "moved": 900_000}


def asleep(**fields):
    return host(process(1, call=PAUSE, **fields))


def copying():
    return asleep(files=[COPY])


def connected(*others):
    files = [{"fd": 3, "target": "socket:[4]", "reads": True, "writes": True}]
    reader = process(1, call={"name": "read", "fds": [3]}, files=files)
    return host(reader, *others, sockets=[SOCKET])


def losses(actions):
    return [each.kind for each in actions if ACTIONS[each.kind].loses_work]


def told(diagnosis):
    return " ".join(each.text for each in diagnosis.evidence)


def test_license_wait_joins_the_tree_and_may_be_killed_while_nothing_moves():
    found = Incident().output(WAIT).licenses(QUEUED).inside(connected()).diagnose()
    assert (found.cause, found.confidence, found.alternatives) == ("license-wait", "confirmed", [])
    assert [(each.depth, each.who, each.waits_for) for each in found.waits] == [
        (0, "solver (pid 1 on cmp1)", "waits for the license Pro"),
        (1, "bo on ws1", "holds 1 of its seats"),
    ]
    assert losses(found.actions) == ["kill"]


def test_license_wait_is_not_killed_while_another_branch_copies():
    copier = process(2, "rsync", PAUSE, files=[COPY])
    found = Incident().output(WAIT).licenses(QUEUED).inside(connected(copier)).diagnose()
    assert (found.cause, losses(found.actions)) == ("license-wait", [])
    assert "No option that loses work is offered: rsync" in told(found)


def test_host_that_was_not_seen_forbids_every_loss_and_is_named(monkeypatch):
    monkeypatch.setattr(inside, "MAX_HOSTS", 1)
    incident = Incident(hosts="2 Hosts/Processors <cmp1> <cmp2>").output(WAIT).licenses(QUEUED)
    found = incident.inside(connected()).inside(connected(), host="cmp2").diagnose()
    assert (found.cause, losses(found.actions)) == ("license-wait", [])
    assert "The job's processes on cmp2 were not looked at." in found.gaps


@pytest.mark.parametrize(("second", "is_seen"), [(1, False), (2, True)])
def test_launcher_that_goes_to_the_first_host_twice_has_not_seen_the_second(second, is_seen):
    incident = Incident(hosts="2 Hosts/Processors <cmp1> <cmp2>").output(WAIT).licenses(QUEUED)
    for name, machine in (("cmp1", 1), ("cmp2", second)):
        incident.inside(connected().model_copy(update={"machine": machine}), host=name)
    gaps = incident.diagnose().gaps
    assert ("The job's processes on cmp2 were not looked at." not in gaps) == is_seen


def test_other_primary_group_is_named_where_no_process_was_found():
    nothing = host(gaps=[{"source": "cad", "reason": "group"}])
    assert "Run `newgrp cad`" in " ".join(Incident().inside(nothing).diagnose().gaps)


@pytest.mark.parametrize(("seen", "is_the_waiter"), [(connected(), True), (asleep(), False)])
def test_only_the_job_with_a_socket_to_the_server_is_the_waiter(seen, is_the_waiter):
    found = Incident().neighbours(8).licenses(QUEUED).inside(seen).diagnose()
    expected = ("license-wait", "confirmed") if is_the_waiter else ("undetermined", "possible")
    assert (found.cause, found.confidence) == expected


@pytest.mark.parametrize("neighbours", [(), (8,)])
def test_interactive_job_that_is_queued_is_not_at_a_prompt(neighbours):
    incident = Incident(mode="Interactive pseudo-terminal shell mode, ", cpu=3000)
    found = incident.neighbours(*neighbours).licenses(QUEUED).process("S+", "wait_woken").diagnose()
    assert (found.cause, found.alternatives) == ("license-wait", [])


def test_seats_are_read_again_after_the_wait():
    incident = Incident().process("S", "do_sys_poll")
    found = incident.answer(f"lmstat -a -c {SERVER}", lmstat(FULL), lmstat(QUEUED)).diagnose()
    assert (found.cause, found.license.queued) == ("license-wait", 1)


def test_own_job_that_holds_the_seat_is_named_and_gets_no_letter():
    incident = Incident().output(WAIT).licenses(feature("Pro", 1, ["ada cmp2"], ["ada cmp1"]))
    rows = (f"{job} ada RUN normal login cmp{job - 6} sim Mar 10 08:00\n" for job in (7, 8))
    found = incident.answer("bjobs -w -u all", TABLE_HEADING + "".join(rows)).diagnose()
    assert found.summary.endswith("Your job 8 holds it.")
    assert [each.message for each in found.actions] == [None] * 3


def test_young_wait_is_looked_at_again_before_it_is_judged():
    def locked(age):
        return host(process(1, call={"name": "futex"}, age=age))

    incident = Incident(ran=5).inside(locked(5), locked(36))
    assert incident.diagnose().kind == "all-asleep"


def test_overloaded_host_is_shown_with_its_other_jobs_and_the_quieter_hosts():
    incident = Incident(cpu=400).host(load=30, cpu=99).inside(host(process(1, cpu=0.4, queued=2.6)))
    incident.answer(
        "bjobs -w -u all", TABLE_HEADING + "9 bo RUN normal login cmp1 x Mar 10 08:00\n"
    )
    found = incident.diagnose()
    assert (found.cause, losses(found.actions)) == ("host-overload", [])
    assert "Other jobs on cmp1: 9 of bo" in told(found)
    assert "Quieter hosts with room for it: cmp2 (load 0.1)" in told(found)


def test_crash_in_the_log_is_still_found_behind_a_sleeping_process():
    found = Incident().output("Segmentation fault (core dumped)\n").inside(asleep()).diagnose()
    assert (found.cause, found.confidence) == ("app-error", "likely")


def test_what_the_read_rule_forbids_is_neither_shown_nor_recorded():
    paths = ["/proj/run/token.txt", "/home/ada/.vpn.log", "/proj/run/a.log"]
    outputs = [{"fd": 3 + n, "target": path, "writes": True} for n, path in enumerate(paths)]
    texts = ["hunter1\n", "hunter2\n", "password=hunter3\n"]
    source = stack(("main", "/etc/private.py", 3), language="python")
    source["frames"][0]["text"] = "connect(elsewhere)"
    seen = host(
        process(1, call=PAUSE, files=outputs, stacks=[source], command="tool --token hunter4"),
        files=[{"path": path, "size": 8, "age": 100} for path in paths],
        tails=[{"path": path, "text": text} for path, text in zip(paths, texts, strict=True)],
    )
    incident = Incident().inside(seen)
    shown = incident.diagnose().model_dump_json()
    recording = anyio.run(capture, incident.service(), "7", no_progress)
    assert "private.py:3" in shown
    assert "elsewhere" not in shown + recording.model_dump_json()
    assert "hunter" not in shown + recording.model_dump_json()


@pytest.mark.parametrize(
    ("loop", "is_file_named"),
    [("until false -u bob hunter2; do", False), ("until [ -e /proj/run/go ]; do", True)],
)
def test_script_that_may_not_be_read_leaves_only_its_outline(loop, is_file_named):
    script = f"# hunter0\nexport LOGIN=hunter1\n{loop}\n  echo hunter3; sleep 2\ndone\n"
    shell = process(1, "bash", {"name": "wait"}, script=script, script_file="/home/ada/.wait.sh")
    incident = Incident().inside(host(shell, process(2, "sleep", PAUSE, parent=1)))
    found = incident.diagnose()
    recording = anyio.run(capture, incident.service(), "7", no_progress)
    assert "hunter" not in found.model_dump_json() + recording.model_dump_json()
    assert (found.kind == "missing-file") == is_file_named


@pytest.mark.parametrize(
    ("name", "output", "is_read"),
    [
        ("1790000000.7.out", "out.7", True),
        ("1790000000.8.out", "out.7", False),
        ("1790000000.7", "out.7", False),
        ("1790000000.7.out", "token.txt", False),
    ],
)
def test_spooled_output_is_read_inside_as_far_as_bpeek_would_show_it(name, output, is_read):
    path = f"/home/ada/.lsbatch/{name}"
    seen = host(
        process(1, files=[{"fd": 1, "target": path, "writes": True}]),
        files=[{"path": path, "size": 8, "age": 100}],
        tails=[{"path": path, "text": "meshing\n"}],
    )
    incident = Incident(submit=f", Output File <{output}>").inside(seen)
    assert ("meshing" in told(incident.diagnose())) == is_read


def test_shared_server_looks_inside_for_no_ordinary_caller():
    sources = Incident().inside(copying()).service().sources()
    sources.access.caller = Caller("ada", "user")
    [job] = anyio.run(sources.batch.find_jobs, "7")
    assert anyio.run(investigate, sources, job, no_progress).evidence.inside is None


@pytest.mark.parametrize(("seen", "suggested"), [(asleep(), ["10"]), (copying(), [])])
def test_sweep_looks_into_a_holder_before_it_suggests_its_end(seen, suggested):
    farm = Farm().running(10, "ada", "cmp1").running(20, "bo", "cmp2")
    farm.feature("Pro", 1, 1, [farm.holder("ada cmp1")], ["bo cmp2"])
    service = Incident(now=farm.now).on(farm).inside(seen, job="10").service()
    result, _ = anyio.run(sweep, service, None)
    assert [each.job for each in result.suggestions] == suggested
    assert any("copy.bin" in gap for gap in result.gaps) == (not suggested)


@pytest.mark.anyio
async def test_job_that_has_begun_to_move_is_not_killed(cluster, monkeypatch):
    incident = cluster.incident.output(WAIT).licenses(FULL).answer("bkill 7", "")
    trickle = asleep(files=[COPY | {"moved": 100}])
    incident.inside(trickle, way="bsub")
    service = cluster.service(monkeypatch)
    [found] = (await diagnose_jobs(service, ["7"])).diagnoses
    assert (losses(found.actions), cluster.calls("bsub")) == (["kill"], [])
    with pytest.raises(BwhyError, match=r"copy\.bin"):
        await service.approvals().apply(found.menu, Pick(3, "terminal"), no_progress)
    assert cluster.calls("bkill") == []


def test_each_way_onto_an_lsf_host_is_tried_in_turn(cluster):
    cluster.incident.answer("battach -L /bin/sh -m cmp1 7", "", exit=255, stderr="not allowed\n")
    cluster.incident.answer("lsrun inspector", "", stderr="lsrun: ls_rtaske() failed\n")
    cluster.incident.inside(copying(), way="bsub")
    cluster.variables["BWHY_PROBE_OPTIONS"] = "-P infra"
    assert cluster.json("7")[0]["kind"] == "moving"
    lsrun, battach, bsub = cluster.calls("battach", "lsrun", "bsub")
    assert (battach[0], lsrun[:3], bsub[:3]) == (
        "battach",
        ["lsrun", "-m", "cmp1"],
        ["bsub", "-P", "infra"],
    )
    assert not any(word.startswith("-") for word in lsrun[3:])


def test_full_host_is_entered_by_a_way_that_needs_no_slot(cluster):
    cluster.incident.host(status="closed_Full")
    cluster.incident.answer(
        "battach -L /bin/sh -m cmp1 7", f"$ {printed(copying())}".replace("\n", "\r\n")
    )
    assert cluster.json("7")[0]["kind"] == "moving"
    assert cluster.calls("bsub") == []


def test_esub_is_quoted_and_the_setting_is_named(cluster):
    said = "Every job needs -P PROJECT.\nRequest aborted by esub. Job not submitted.\n"
    cluster.incident.answer("bsub inspector", "", exit=255, stderr=said)
    [gap] = [gap for gap in cluster.json("7")[0]["gaps"] if gap.startswith("inspector")]
    assert "Every job needs -P PROJECT." in gap
    assert "probe_options" in gap


def test_stacks_can_be_turned_off(cluster):
    cluster.incident.inside(copying())
    cluster.variables["BWHY_STACKS"] = "false"
    cluster.json("7")
    assert "stacks=no" in cluster.calls("lsrun")[0]
