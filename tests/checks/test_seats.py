"""A license from the job's own facts, and the holder's side."""

import json

import pytest

from farm import MORNING, Farm
from support.cluster import run_bwhy
from support.incident import Incident, diagnose, feature, lmstat
from support.inspections import host, process
from support.jobs import end, reads, trying
from support.slurm import SlurmCluster

OWN = "27010@lic02"
VENDOR_DAEMON = "192.0.2.2:40001"


def silent_tool(peer=VENDOR_DAEMON, log=None, **fields):
    socket = {"inode": 4, "local": "192.0.2.7:4000", "peer": peer, "since_received": 3000}
    files = [end(3, "socket:[4]", "rw"), end(5, "/scratch/ada/top.log", "w", inode=5)]
    seen = {"sockets": [socket]}
    if "licenses" in fields:
        seen["servers"] = [{"host": "lic02", "addresses": ["192.0.2.2"]}]
    if log:
        seen["files"] = [{"path": "/scratch/ada/top.log", "size": len(log), "age": 500, "grown": 0}]
        seen["tails"] = [{"path": "/scratch/ada/top.log", "text": log}]
    return host(process(1, call=reads(3), files=files, **fields), **seen)


def served_at(address):
    incident = Incident()
    incident.env.clear()
    queue = lmstat(feature("Solver", 1, ["bo ws1"], ["ada cmp1"]))
    return incident.answer(f"lmstat -a -c {address}", queue)


@pytest.mark.parametrize(
    ("address", "look"),
    [
        (OWN, silent_tool(licenses={"SNPSLMD_LICENSE_FILE": OWN})),
        ("27003@192.0.2.2", silent_tool("192.0.2.2:27003")),
        ("@192.0.2.2", silent_tool(log="Queuing for License ......\n")),
    ],
    ids=["variable", "port", "log and socket"],
)
def test_the_server_is_taken_from_the_jobs_own_processes(address, look):
    diagnosis = served_at(address).inside(look).diagnose()
    assert (diagnosis.cause, diagnosis.confidence, diagnosis.license.feature) == (
        "license-wait",
        "confirmed",
        "Solver",
    )
    assert not [gap for gap in diagnosis.gaps if "lmstat" in gap]


def test_a_silent_peer_with_no_sign_of_a_license_is_asked_nothing():
    assert served_at("@192.0.2.2").inside(silent_tool()).verdict()[0] == "service-wait"


def test_the_tools_log_is_named_though_it_lies_outside_the_jobs_folder():
    look = silent_tool(log="Queuing for License ......\n", licenses={"LM_LICENSE_FILE": OWN})
    first = served_at(OWN).inside(look).diagnose().evidence[0]
    assert first.text.startswith('/scratch/ada/top.log says "Queuing for License')


def test_a_tool_that_keeps_trying_its_own_server_has_lost_it():
    tool = trying(
        "connect", "192.0.2.2:27021", "ECONNREFUSED", licenses={"LM_LICENSE_FILE": "27021@lic02"}
    )
    assert Incident().inside(host(tool)).verdict() == ("license-server-down", "likely")


def test_a_computing_job_is_not_taken_for_its_neighbour_that_queues():
    incident = Incident(cpu=2000).neighbours(8).without("bpeek")
    incident.licenses(feature("Solver", 1, ["bo ws1"], ["ada cmp1"]))
    assert incident.verdict()[0] != "license-wait"


def holding(state="RUN", queued=("bo cmp2",)):
    farm = Farm().running(1, "al", "cmp1", 9, state=state).running(2, "bo", "cmp2")
    return farm.feature("Solver", 1, 1, [farm.holder("al cmp1", 8)], queued)


def seen_by(user, farm, job="1"):
    return diagnose(Incident(user, MORNING).on(farm).document() | {"job": job})


@pytest.mark.parametrize("state", ["RUN", "USUSP"])
@pytest.mark.parametrize("user", ["al", "ops"])
def test_owner_and_operator_are_told_who_waits_for_the_seat(user, state):
    diagnosis = seen_by(user, holding(state))
    [block] = diagnosis.blocks
    assert (block.feature, block.count, block.waiting) == ("Solver", 1, 1)
    assert block.text.endswith("idle for 8 h 0 min. Requests that wait for it: 1, from bo (job 2)")
    assert "It holds a seat of Solver" in diagnosis.summary
    assert ("ask-holders" in [each.kind for each in diagnosis.actions]) == (user == "ops")


def test_a_seat_that_nobody_wants_blocks_nobody():
    diagnosis = seen_by("al", holding(queued=()))
    assert (diagnosis.blocks, len(diagnosis.seats)) == ([], 1)


def test_a_license_that_the_scheduler_counts_has_its_waiters_too():
    cluster = SlurmCluster().job(Licenses="solver").pending("Licenses", "8", Licenses="solver")
    assert [(x.feature, x.waiting) for x in cluster.diagnose().blocks] == [("solver", 1)]


def test_the_ready_message_has_the_holders_host_job_and_idle_time():
    message, _ = [x.message for x in seen_by("bo", holding(), "2").actions if x.message]
    assert message.endswith(
        "al: job 1 on cmp1 has held 1 of the 1 seats for 8 h 0 min, and its CPU has been idle "
        "for 8 h 0 min."
    )


def test_reserved_seats_are_not_put_down_to_the_holder():
    farm = holding()
    farm.feature(
        "Solver",
        3,
        3,
        ["  2 RESERVATIONs for GROUP pd (lic01/27000)\n", farm.holder("al cmp1")],
        ["bo cmp2"],
    )
    assert (
        "3 of 3 seats are in use, held by al, reservations (2)" in seen_by("bo", farm, "2").summary
    )


def test_mine_lists_seats_outside_any_job_and_only_ones_own(cluster, farm):
    me = cluster.incident.user
    farm.running(2, "bo", "cmp2").feature("Mesh", 1, 1, [farm.holder("bo cmp2")])
    farm.feature("Solver", 1, 1, [farm.holder(f"{me} ws1 /dev/pts/4", 3)], ["bo cmp2"])
    printed = cluster.run("licenses", "--mine").stdout
    assert printed.startswith("- Solver: a session outside any job on ws1 (at /dev/pts/4) has held")
    assert printed.endswith("from bo (job 2)\n")
    [found] = map(json.loads, cluster.run("licenses", "--mine", "--json").stdout.splitlines())
    assert [(each["count"], each["waiting"]) for each in found["blocks"]] == [(1, 1)]
    assert cluster.run("licenses", "--mine", "--user", "bo").returncode == 2


@pytest.mark.parametrize(("expiry", "is_told"), [("13-mar-2027", True), ("13-mar-2028", False)])
def test_check_and_licenses_warn_of_an_expiry(tmp_path, expiry, is_told):
    path = tmp_path / "case.json"
    path.write_text(json.dumps(Incident().licenses(feature("Solver", 1, expiry=expiry)).document()))
    for command in ("check", "licenses"):
        done = run_bwhy(command, "--replay", path)
        assert ("Days left: 3" in done.stdout + done.stderr) == is_told


def test_a_starved_job_that_computes_is_not_taken_for_its_neighbour_either():
    incident = Incident().neighbours(8).licenses(feature("Solver", 1, ["bo ws1"], ["ada cmp1"]))
    assert incident.inside(host(process(1, cpu=0.35, io=None))).verdict()[0] == "healthy"
