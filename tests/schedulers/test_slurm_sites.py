"""Slurm with GPUs, limits and reservations. The recorded cases are from a real cluster."""

import anyio
import pytest

from bwhy_tools.schedulers.slurm.cluster_tables import SINFO_COLUMNS, parse_hosts
from bwhy_tools.schedulers.slurm.values import devices
from bwhy_tools.service.sweep import sweep
from bwhy_tools.site.replay import ReplaySite
from support.cases import load_case
from support.incident import diagnose
from support.slurm import SlurmCluster, commands_of


@pytest.mark.parametrize(
    ("case", "outlook", "said"),
    [
        ("s22-013", "in-time", "a100 GPU: 0 of 2 free on node1"),
        ("s22-014", "in-time", "the QOS small: 3 slots; in use: 2; the job wants 2"),
        ("s22-015", "never", "by itself asks for 7000 MB of memory"),
        ("s22-016", "in-time", "may start in any of the queues normal,short"),
        ("s22-017", "never", "the shared limit of the account chip is 10 slots"),
        ("s22-018", "in-time", "The maintenance ends at 12-29 15:36"),
        ("s22-019", "needs-action", "its launch failed on the host node1"),
    ],
)
def test_the_figures_behind_a_reason_are_given(case, outlook, said):
    found = diagnose(load_case(f"slurm/{case}"))
    assert (found.outlook, said in found.model_dump_json()) == (outlook, True)
    assert any(each.startswith("scancel") for each in commands_of(found)) == (outlook == "never")


@pytest.mark.parametrize("number", range(13, 20))
def test_a_pending_job_takes_at_most_twelve_commands(number, monkeypatch):
    run, asked = ReplaySite.run, []
    monkeypatch.setattr(ReplaySite, "run", lambda site, each: asked.append(each) or run(site, each))
    diagnose(load_case(f"slurm/s22-0{number}"))
    assert 4 <= len(asked) <= 12


def test_slurms_own_estimate_is_passed_on():
    start = diagnose(load_case("slurm/s22-013")).start_estimate
    assert (start.basis, start.place) == ("scheduler", 1)


def with_reason(case, old, new):
    document = load_case(f"slurm/{case}")
    commands = [
        each | {"stdout": each["stdout"].replace(old, new)} for each in document["commands"]
    ]
    return document | {"commands": commands}


def test_a_limit_on_minutes_is_not_taken_for_the_one_on_cpus():
    document = with_reason("s22-017", "AssocGrpCpuLimit", "AssocGrpCPURunMinutesLimit")
    assert diagnose(document).outlook is None


def test_more_gpus_than_any_host_has_can_never_start():
    found = diagnose(with_reason("s22-013", "gres:gpu:a100:1", "gres/gpu:a100:3"))
    assert (found.outlook, "no host that it may use has more than 2" in found.summary) == (
        "never",
        True,
    )


@pytest.mark.parametrize(("limit", "outlook"), [("2:00:00", "in-time"), ("9-00:00:00", "never")])
def test_one_of_several_partitions_is_enough(limit, outlook):
    cluster = SlurmCluster().pending(
        "PartitionTimeLimit", Partition="normal,short", TimeLimit=limit
    )
    cluster.partitions += "PartitionName=short MaxTime=30:00 Nodes=n1 State=UP\n"
    assert cluster.diagnose().outlook == outlook


@pytest.mark.parametrize(("private", "is_told"), [("jobs,usage", True), ("none", False)])
def test_a_sweep_says_that_jobs_are_private(private, is_told):
    cluster = SlurmCluster()
    cluster.config += f"PrivateData             = {private}\n"
    gaps = anyio.run(sweep, cluster.service(), None)[0].gaps
    assert any("hides other users' jobs" in gap for gap in gaps) == is_told


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("gpu:a100:2(S:0-1),gpu:v100:1(IDX:0,2)", {"gpu": 3, "gpu:a100": 2, "gpu:v100": 1}),
        ("gres/gpu", {"gpu": 1}),
        ("gres/gpu=2", {"gpu": 2}),
        ("gres:gpu:2080ti", {"gpu": 1, "gpu:2080ti": 1}),
        ("bandwidth:no_consume:1K", {"bandwidth": 1024}),
        ("(null)", {}),
    ],
)
def test_devices_are_read_in_each_spelling(text, counts):
    assert devices(text) == counts


@pytest.mark.parametrize(
    ("state", "is_out"), [("blocked", False), ("mixed$", False), ("drained", True), ("idle*", True)]
)
def test_a_node_that_is_only_busy_or_booked_is_in_service(state, is_out):
    assert parse_hosts(f"n1|{state}|1.00|1|8000|0/4/0/4", "")["n1"].is_out == is_out


def test_a_model_comes_before_its_kind():
    assert list(devices("gres/gpu:a100:3")) == ["gpu:a100", "gpu"]


def test_a_feature_counts_also_while_it_is_not_active():
    node = {"NodeList": "n1", "StateLong": "idle", "Memory": "8000", "CPUsState": "0/4/0/4"}
    node |= {"Features": "cache,flat", "features_act": "cache"}
    text = "".join(f"{node.get(column, '')}|" for column in SINFO_COLUMNS)
    assert parse_hosts(text, ",".join(SINFO_COLUMNS))["n1"].features == {"cache", "flat"}
