"""Pending reasons in the words of real clusters, and what a diagnosis makes of them."""

import json
import tomllib
from pathlib import Path

import pytest

from bwhy_tools.schedulers.lsf import reasons as lsf
from bwhy_tools.schedulers.slurm import reasons as slurm
from support.cases import load_case
from support.ibm.model import Cluster, Job
from support.ibm.site import Served
from support.incident import diagnose
from support.slurm import SlurmCluster, commands_of

LABELLED = tomllib.loads(Path(__file__).with_name("pending_reasons.toml").read_text("utf-8"))
READERS = {
    "lsf": lambda text: lsf.read_pending_reasons((text,))[0],
    "slurm": lambda text: slurm.read_pending_reasons(text, ())[0],
}
AFFINITY = (
    "Affinity resource requirement cannot be met because there are not enough processor units "
    "to satisfy the job affinity request"
)
RESERVATION = "Job's requirements for resource reservation not satisfied"


def on_lsf(*says, **job):
    return Served(Cluster(jobs=[Job(says=says, **job)])).diagnose()


def on_slurm(reason, **columns):
    return SlurmCluster().pending(reason, **columns).diagnose()


@pytest.mark.parametrize(
    ("scheduler", "group"), [(name, group) for name in LABELLED for group in LABELLED[name]]
)
def test_each_real_reason_has_its_kind(scheduler, group):
    labels = LABELLED[scheduler][group]
    read = {text: READERS[scheduler](text) for text in labels}
    assert {text: f"{it.kind} {it.resource or ''}".strip() for text, it in read.items()} == labels


@pytest.mark.parametrize("case", ["ibm/ibm-024", "lsf/vl-024"])
@pytest.mark.parametrize("more", ["", ", Project: remote_user_priority"])
def test_a_license_keeps_its_seats_and_holders_in_the_newer_wording(case, more):
    document = load_case(case)
    older = diagnose(document)
    name = older.license.feature
    text = json.dumps(document, default=str)
    was = f"reserving resource ({name}) not satisfied"
    assert was in text
    newer = text.replace(was, f"resource reservation not satisfied (Resource: {name}{more})")
    found = diagnose(json.loads(newer))
    assert (found.cause, found.outlook) == ("pend-license", "in-time")
    assert found.license == older.license
    assert found.license.in_use == found.license.issued > 0


@pytest.mark.parametrize(
    ("resource", "cause"),
    [("mem", "pend-resources"), ("ngpus_physical", "pend-resources"), ("gpu_lic", "pend-license")],
)
def test_what_a_host_has_of_its_own_is_no_license(resource, cause):
    assert on_lsf(f"{RESERVATION} (Resource: {resource}): 1 host", memory=1000).cause == cause


def test_a_wait_for_gpus_names_them():
    found = on_lsf(f"{RESERVATION} (Resource: ngpus_physical): 2 hosts")
    assert ("enough ngpus_physical free" in found.summary, found.outlook) == (True, None)


def test_a_wait_for_cores_to_bind_to_is_a_wait_for_slots():
    found = on_lsf(f"{AFFINITY}: 30 hosts", f"{RESERVATION} (Resource: mem): 4 hosts")
    assert (found.cause, found.outlook) == ("pend-slots", "in-time")


@pytest.mark.parametrize(
    ("says", "cause", "said"),
    [
        (["Remote queue is closed"], "pend-host-unavailable", "another cluster"),
        (
            ["Remote queue is inactive", "Closed by LSF administrator: 1 host"],
            "pend-host-unavailable",
            "another cluster",
        ),
        (["Job was forwarded to remote cluster"], "pend-new", "forwarded to another cluster"),
    ],
)
def test_another_clusters_state_is_not_taken_for_this_ones(says, cause, said):
    # No host of this cluster has that much memory.
    found = on_lsf(*says, memory=9_000_000)
    assert (found.cause, found.outlook, commands_of(found)) == (cause, None, [])
    assert said in found.summary


def test_full_hosts_here_count_before_a_closed_queue_elsewhere():
    assert on_lsf("Remote queue is closed", "Job slot limit reached: 1 host").cause == "pend-slots"


@pytest.mark.parametrize(
    ("reason", "gres", "said"),
    [
        ("QOSMaxGRESPerUser", "gres/gpu:a100:2", "per-user limit on GPUs"),
        ("QOSGrpGRES", "gres/gpu:1", "the one on GPUs"),
        ("AssocGrpGRES", "gres/fpga:1", "the one on fpga"),
        ("MaxGRESPerAccount", "N/A", "on GPUs or other devices"),
        ("QOSMaxGRESPerJob", "gres/gpu:1", "(a limit on GPUs)"),
        ("AssocGrpGRESMinutes", "gres/gpu:1", "(GPUs × minutes)"),
        ("QOSGrpMemLimit", "gres/gpu:1", "the one on memory"),
        ("QOSMaxNodePerUserLimit", "N/A", "limit on hosts"),
        ("QOSMaxWallDurationPerJobLimit", "N/A", "limit on run time"),
        ("QOSMaxCpuPerNode", "N/A", "limit on slots"),
        ("MpiPortsBusy", "N/A", "on MPI ports"),
        ("QOSGrpUnknown", "gres/gpu:1", "has been reached."),
    ],
)
def test_a_limit_names_its_resource_where_its_value_cannot_be_read(reason, gres, said):
    assert said in on_slurm(reason, QOS="small", **{"tres-per-node": gres}).summary


def test_a_limit_of_lsf_names_a_sites_own_resource():
    assert "one on vcs" in on_lsf("Resource (vcs) limit defined on queue has been reached").summary


@pytest.mark.parametrize(
    "reason", ["user env retrieval failed requeued held", "user_env_retrieval_failed_requeued_held"]
)
def test_a_failure_to_fetch_the_environment_is_no_fault_of_the_host(reason):
    found = on_slurm(reason, BatchHost="n1", RestartCnt="1", PriorityLong="0")
    assert (found.cause, found.outlook) == ("pend-held", "needs-action")
    assert "login environment" in found.summary
    assert "n1" not in found.summary + found.fix
    assert commands_of(found) == ["scontrol release 7"]


@pytest.mark.parametrize(
    "reason",
    [
        "BurstBufferOperation",
        "burst_buffer/lua: JobHeldAdmin: slurm_bb_data_in: no such file",
        "launch failure limit exceeded requeued held",
    ],
)
def test_a_hold_that_only_an_administrator_can_end_offers_no_release(reason):
    found = on_slurm(reason, PriorityLong="0")
    assert (found.cause, found.outlook, commands_of(found)) == ("pend-held", "needs-action", [])


@pytest.mark.parametrize(
    ("reason", "cause", "outlook"),
    [
        ("Prolog", "pend-new", None),
        ("BurstBufferStageIn", "pend-new", None),
        ("FedJobLock", "pend-new", None),
        ("SystemFailure", "pend-new", None),
        ("InactiveLimit", "pend-new", None),
        ("JobLaunchFailure", "pend-new", None),
        ("BurstBufferResources", "pend-quota", None),
        ("MaxPoweredUpNodes", "pend-quota", None),
        ("NvidiaImexChannels", "pend-quota", None),
        ("DeadLine", "pend-resources", "never"),
    ],
)
def test_slurms_rarer_reasons_are_explained(reason, cause, outlook):
    found = on_slurm(reason)
    assert (found.cause, found.outlook) == (cause, outlook)
