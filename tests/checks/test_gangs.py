"""Look-alikes of the Kubernetes faults, made by editing the recordings. Model-labelled."""

import json
import re
import sys

import pytest
import yaml

from bwhy_agent.chat.question import read_question
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.site.live import LiveSite
from support.cases import ROOT, load_case
from support.incident import diagnose

ANTI = "volcano.sh/task-topology-anti-affinity"
HYPHENS, NO_HYPHENS, SHORTAGE, LIVELOCK = 14, 13, 9, 16
THREE_OF_FOUR_FIT, OVER_QUOTA, RUNNING_GANG = 6, 12, 15


def edited(number, *replacements, logs=True):
    text = json.dumps(load_case(f"kubernetes/k8s-{number:03}"))
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    case = json.loads(text)
    return case if logs else case | {"pod_logs": {}}


def of_kind(case, kind):
    return [each for each in case["objects"] if each["kind"] == kind]


def own_pods(case):
    namespace = case["job"].split("/")[1]
    return [each for each in of_kind(case, "Pod") if each["metadata"]["namespace"] == namespace]


def on_version(number, version, *replacements):
    return edited(
        number, ("vc-scheduler:v1.7.0", f"vc-scheduler:{version}"), *replacements, logs=False
    )


def with_nodes(case, **allocatable):
    for node in of_kind(case, "Node"):
        node["status"]["allocatable"] |= allocatable
    return case


def without(case, kind):
    return case | {"objects": [each for each in case["objects"] if each["kind"] != kind]}


def add_neighbour(case, node, cpu, owner="Job"):
    metadata = {"name": node, "namespace": "other", "ownerReferences": [{"kind": owner}]}
    spec = {"nodeName": node, "containers": [{"resources": {"requests": {"cpu": cpu}}}]}
    case["objects"].append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def ended(code, reason="Error"):
    state = {"terminated": {"exitCode": code, "reason": reason}}
    return {"phase": "Failed", "containerStatuses": [{"state": state}]}


def kinds(diagnosis):
    return [action.kind for action in diagnosis.actions]


def manifest(diagnosis):
    return yaml.safe_load(next(action.manifest for action in diagnosis.actions if action.manifest))


@pytest.mark.parametrize(
    ("version", "confidence", "fix"),
    [
        ("v1.8.2", "confirmed", "Rename the tasks"),
        ("v1.9.0-alpha.0", "confirmed", "Rename the tasks"),
        ("v1.9.1", "confirmed", "Renaming does not help"),
        ("v1.10.0-alpha.0", "confirmed", "Renaming does not help"),
        ("v1.10.0", "likely", "only a preference"),
        ("latest", "likely", "work on every version"),
    ],
)
def test_the_fix_for_hyphens_fits_the_version(version, confidence, fix):
    diagnosis = diagnose(on_version(HYPHENS, version))
    assert (diagnosis.cause, diagnosis.confidence) == ("topology-ignored", confidence)
    assert fix in diagnosis.fix


def test_hyphens_on_a_mended_version_with_the_pods_apart_are_healthy():
    case = on_version(HYPHENS, "v1.10.0")
    own_pods(case)[0]["spec"]["nodeName"] = "worker-2"
    assert diagnose(case).cause == "healthy"


def test_void_annotations_with_lucky_placement_cost_no_work():
    diagnosis = diagnose(on_version(NO_HYPHENS, "v1.9.0"))
    assert (diagnosis.cause, diagnosis.confidence) == ("topology-ignored", "likely")
    assert "abort" not in kinds(diagnosis)


def test_a_valid_rule_with_no_room_to_keep_it_is_no_fault():
    case = on_version(HYPHENS, "v1.10.0")
    for node in of_kind(case, "Node")[1:]:
        node["spec"]["unschedulable"] = True
    assert diagnose(case).cause == "healthy"


@pytest.mark.parametrize(
    ("written", "said"),
    [("task-1, task-2", "a space"), ("task-1,task-1", "twice"), ("task-1,taks-2", '"taks-2"')],
)
def test_a_bad_name_is_told_from_the_bug(written, said):
    assert said in diagnose(on_version(HYPHENS, "v1.10.0", ("task-1,task-2", written))).summary


def test_a_plugin_that_is_commented_out_and_hyphens_are_both_reported():
    off = (
        "  - name: task-topology\\n    arguments:\\n      task-topology",
        "#  - name: task-topology",
    )
    diagnosis = diagnose(on_version(HYPHENS, "v1.7.0", off))
    assert "not enabled" in diagnosis.summary
    assert "hyphen" in diagnosis.also[0].summary


def test_a_container_error_and_ignored_topology_are_both_reported():
    case = edited(HYPHENS)
    waiting = {"waiting": {"reason": "ImagePullBackOff"}}
    own_pods(case)[0]["status"] |= {"phase": "Pending", "containerStatuses": [{"state": waiting}]}
    diagnosis = diagnose(case)
    assert [diagnosis.cause, diagnosis.also[0].cause] == ["container-error", "topology-ignored"]


def test_manifest_renames_tasks_only_where_that_works():
    renamed = manifest(diagnose(edited(HYPHENS)))
    assert renamed["metadata"]["annotations"] == {ANTI: "task1,task2"}
    assert [task["name"] for task in renamed["spec"]["tasks"]] == ["task1", "task2"]
    assert "status" not in renamed
    first = manifest(diagnose(on_version(HYPHENS, "v1.9.0")))["spec"]["tasks"][0]
    [[term]] = first["template"]["spec"]["affinity"]["podAntiAffinity"].values()
    assert term["labelSelector"]["matchExpressions"][0]["values"] == ["task-2"]


@pytest.mark.parametrize(("retries", "offered"), [(0, ["wait", "start-again"]), (2, ["wait"])])
def test_a_resume_that_would_fail_the_job_is_not_offered(retries, offered):
    case = edited(NO_HYPHENS)
    of_kind(case, "Job")[0]["status"] |= {"state": {"phase": "Aborted"}, "retryCount": retries}
    diagnosis = diagnose(case)
    assert (diagnosis.cause, kinds(diagnosis)) == ("suspended-user", offered)


def test_the_words_of_a_livelock_with_too_little_room_are_a_shortage():
    case = edited(LIVELOCK)
    for node in of_kind(case, "Node"):
        node["status"]["allocatable"]["memory"] = "20Gi"
    diagnosis = diagnose(case)
    assert (diagnosis.cause, diagnosis.also) == ("gang-unschedulable", [])
    assert "72Gi memory" in diagnosis.summary


def test_the_words_of_a_livelock_with_a_member_gone_are_an_incomplete_gang():
    case = edited(LIVELOCK)
    case["objects"].remove(
        [pod for pod in own_pods(case) if "worker" in pod["metadata"]["name"]][-1]
    )
    assert diagnose(case).cause == "gang-incomplete"


def test_a_shortage_that_has_just_ended_is_no_livelock():
    case = edited(SHORTAGE)
    for node in of_kind(case, "Node"):
        node["status"]["allocatable"]["cpu"] = "64"
    diagnosis = diagnose(case)
    assert (diagnosis.cause, diagnosis.confidence) == ("gang-unschedulable", "possible")


def test_a_livelock_without_the_log_is_only_likely_and_is_found_from_either_gang():
    case = edited(LIVELOCK, logs=False) | {"job": "gang/training/gnn-sft-master"}
    diagnosis = diagnose(case)
    assert (diagnosis.cause, diagnosis.confidence) == ("gang-livelock", "likely")


def test_a_livelock_in_the_log_is_reported_beside_a_later_shortage():
    case = edited(LIVELOCK)
    add_neighbour(case, "node-01", "15")
    add_neighbour(case, "node-03", "15")
    diagnosis = diagnose(case)
    assert [diagnosis.cause, diagnosis.also[0].cause] == ["gang-unschedulable", "gang-livelock"]
    assert "by itself" not in diagnosis.summary


def test_a_livelock_with_no_events_and_no_log_is_possible():
    diagnosis = diagnose(without(edited(LIVELOCK, logs=False), "Event"))
    assert (diagnosis.cause, diagnosis.confidence) == ("gang-livelock", "possible")


def test_a_fresh_refusal_for_another_reason_is_quoted_and_is_no_livelock():
    case = edited(LIVELOCK, logs=False)
    of_kind(case, "Event")[-1]["message"] = "0/3 nodes are available: 3 usage exceed threshold."
    diagnosis = diagnose(case)
    assert (diagnosis.cause, diagnosis.confidence) == ("gang-unschedulable", "possible")


@pytest.mark.parametrize(("owner", "said"), [("Job", "by itself"), ("DaemonSet", "someone acts")])
def test_waiting_helps_only_if_what_holds_the_room_will_end(owner, said):
    case = with_nodes(edited(THREE_OF_FOUR_FIT), cpu="10")
    for node in of_kind(case, "Node"):
        add_neighbour(case, node["metadata"]["name"], "200m", owner)
    assert said in diagnose(case).summary


@pytest.mark.parametrize(
    ("minimum", "cause", "said"),
    [(4, "gang-unschedulable", "its own pods hold"), (3, "healthy", "1 yet to start")],
)
def test_a_running_job_is_healthy_only_with_its_minimum(minimum, cause, said):
    case = edited(THREE_OF_FOUR_FIT, ('"minAvailable": 4', f'"minAvailable": {minimum}'))
    of_kind(case, "Job")[0]["status"]["state"]["phase"] = "Running"
    for pod, node in zip(own_pods(case), of_kind(case, "Node"), strict=False):
        pod["spec"]["nodeName"], pod["status"] = node["metadata"]["name"], {"phase": "Running"}
    diagnosis = diagnose(case)
    assert diagnosis.cause == cause
    assert said in diagnosis.summary


def with_events(case, *messages):
    """Add events about one of the job's pods, the last one the latest."""
    pod = {"kind": "Pod"} | own_pods(case)[0]["metadata"]
    for second, message in enumerate(messages):
        event = of_kind(case, "Event")[0] | {"involvedObject": pod, "message": message}
        at = f"{case['recorded_at'][:17]}0{second}Z"
        case["objects"].append(event | {"firstTimestamp": at, "lastTimestamp": at})
    return case


SCALE_UP = "pod triggered scale-up: [{pool-a 3->4 (max: 10)}]"
NO_SCALE_UP = "pod didn't trigger scale-up: 1 max node group size reached"


@pytest.mark.parametrize(
    ("messages", "outlook"),
    [
        ([], "never"),
        ([SCALE_UP], None),
        (["Pod should schedule on: nodeclaim/default-x7k2p"], None),
        ([NO_SCALE_UP], "never"),
        ([SCALE_UP, NO_SCALE_UP], "never"),
        ([NO_SCALE_UP, SCALE_UP], None),
    ],
)
def test_never_is_not_said_while_an_autoscaler_adds_nodes(messages, outlook):
    diagnosis = diagnose(with_events(edited(THREE_OF_FOUR_FIT), *messages))
    assert (diagnosis.cause, diagnosis.outlook) == ("gang-unschedulable", outlook)
    assert ("autoscaler" in diagnosis.summary) == (outlook is None)


@pytest.mark.parametrize(
    ("resources", "cpu"), [({"requests": {"cpu": "9"}}, 9), ({"limits": {"cpu": "9"}}, 5)]
)
def test_a_request_of_the_whole_pod_overrules_its_containers(resources, cpu):
    case = with_nodes(edited(THREE_OF_FOUR_FIT), cpu="4")
    for pod in own_pods(case):
        pod["spec"]["resources"] = resources
    assert f"The next pod needs {cpu} cpu" in str(diagnose(case).evidence)


def test_a_fit_proves_nothing_for_pods_that_claim_devices():
    case = edited(LIVELOCK)
    assert diagnose(case).confidence == "confirmed"
    for pod in own_pods(case):
        pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "a100"}]
    assert diagnose(case).confidence == "likely"


def test_a_pod_larger_than_any_node_is_named():
    diagnosis = diagnose(with_nodes(edited(THREE_OF_FOUR_FIT), cpu="4"))
    assert "The next pod needs 5 cpu" in str(diagnosis.evidence)


def test_device_memory_keeps_its_own_unit():
    case = edited(THREE_OF_FOUR_FIT, ('"cpu": "5"', '"volcano.sh/vgpu-memory": "15000"'))
    assert "60000 volcano.sh/vgpu-memory" in diagnose(case).summary


def test_the_last_words_of_a_scheduler_that_is_down_are_no_cause():
    case = with_nodes(edited(THREE_OF_FOUR_FIT), cpu="16")
    of_kind(case, "Pod")[-1]["status"]["phase"] = "Pending"
    of_kind(case, "Deployment")[0]["status"] = {}
    assert "itself is not running" in str(diagnose(case).evidence)


def test_the_quota_of_a_queue_that_sets_none_is_the_cluster():
    case = without(edited(OVER_QUOTA), "Node")
    of_kind(case, "Queue")[0]["spec"] = {}
    assert diagnose(case).cause == "gang-unschedulable"


@pytest.mark.parametrize(("hour", "cause"), [("16", "healthy"), ("17", "container-error")])
def test_a_failed_pod_is_no_fault_once_it_has_been_replaced(hour, cause):
    case = edited(RUNNING_GANG)
    last = own_pods(case)[-1]
    earlier = {"name": "first-try", "creationTimestamp": f"2026-12-25T{hour}:00:00Z"}
    case["objects"].append(last | {"metadata": last["metadata"] | earlier, "status": ended(1)})
    assert diagnose(case).cause == cause


def test_a_gang_whose_sibling_has_failed_is_not_healthy():
    case = edited(RUNNING_GANG)
    own_pods(case)[0]["status"] = ended(1)
    assert "clip-b16-master-0" in diagnose(case).summary


def test_a_gang_that_has_started_does_not_wait_for_a_sibling_that_is_gone():
    case = with_nodes(edited(RUNNING_GANG), cpu="3")
    master, *_, last = own_pods(case)
    case["objects"].remove(master)
    last["spec"]["nodeName"], last["status"] = "", {}
    diagnosis = diagnose(case)
    assert (diagnosis.cause, diagnosis.also) == ("gang-unschedulable", [])


@pytest.mark.parametrize(
    "prefix", ["gang.scheduling.koordinator.sh", "pod-group.scheduling.sigs.k8s.io"]
)
def test_a_gang_that_counts_only_waiting_pods_does_wait_for_that_sibling(prefix):
    case = edited(RUNNING_GANG)
    master, *_, last = own_pods(case)
    case["objects"].remove(master)
    last["spec"]["nodeName"], last["status"] = "", {}
    last["metadata"]["annotations"][f"{prefix}/match-policy"] = "only-waiting"
    assert diagnose(case).cause == "gang-incomplete"


def test_containers_that_an_abort_kills_are_no_fault():
    case = edited(NO_HYPHENS)
    of_kind(case, "Job")[0]["status"]["state"]["phase"] = "Aborting"
    own_pods(case)[0]["status"] = ended(143)
    own_pods(case)[0]["metadata"]["deletionTimestamp"] = case["recorded_at"]
    assert diagnose(case).cause == "suspended-user"


@pytest.mark.parametrize(("reason", "said"), [("Error", "probe"), ("OOMKilled", "no limit")])
def test_a_killed_container_is_not_blamed_for_an_error_of_its_own(reason, said):
    case = edited(NO_HYPHENS)
    own_pods(case)[0]["status"] = ended(137, reason)
    assert said in diagnose(case).summary


def test_a_task_missed_in_the_log_of_a_mended_release_is_not_the_old_bug():
    case = edited(HYPHENS, ("vc-scheduler:v1.7.0", "vc-scheduler:v1.10.0"))
    own_pods(case)[0]["spec"]["nodeName"] = "worker-2"
    assert diagnose(case).cause == "healthy"


@pytest.mark.parametrize(("version", "fix"), [("v1.7.0", "Rename"), ("v1.9.0", "pod affinity")])
def test_with_a_bad_name_too_the_first_fix_is_one_that_works(version, fix):
    diagnosis = diagnose(on_version(HYPHENS, version, ("task-1,task-2", "1,2")))
    assert fix in diagnosis.fix
    assert '"1"' in diagnosis.also[0].summary


@pytest.mark.parametrize("text", ["why is vcjob/ml/run-7 stuck?", "看下vcjob/ml/run-7。"])
def test_the_agent_finds_the_id_in_a_question(text):
    assert read_question(text).job_ids == ["vcjob/ml/run-7"]


def test_a_missing_extra_is_one_sentence(monkeypatch):
    monkeypatch.delitem(sys.modules, "bwhy_tools.site.live_api", raising=False)
    monkeypatch.setitem(sys.modules, "lightkube", None)
    with pytest.raises(BwhyError, match="needs the extra"):
        LiveSite().api(Settings())


@pytest.mark.parametrize("folder", ["checks/gang", "report", "remediation"])
def test_shared_code_names_no_scheduler(folder):
    for path in (ROOT / "tools" / "bwhy_tools" / folder).rglob("*.py"):
        code = re.sub("#.*", "", path.read_text(encoding="utf-8"))
        assert not re.search("(?i)volcano|koord|kube|vcjob|slurm|lsf|bjobs", code), path
