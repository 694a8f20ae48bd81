"""The real client against a real API server, under the role that the manual gives."""

import json
import re

import anyio
import pytest
import yaml
from mcp import Client
from mcp.types import ElicitResult

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.schedulers.kubernetes import client as kinds
from bwhy_tools.server.app import build_server
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.site import live_api
from bwhy_tools.site.api import Query
from support import kube_server
from support.cases import ROOT, all_cases, load_case
from support.cluster import run_bwhy

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.xdist_group("kubernetes"),
    pytest.mark.skipif(not kube_server.is_installed(), reason="needs kube-apiserver and etcd"),
]
MANUAL = (ROOT / "docs" / "schedulers.md").read_text(encoding="utf-8")
RULES = yaml.safe_load(re.search("(?s)```yaml(.*?)```", MANUAL)[1])["rules"]
CASES = {name: case for name, case in all_cases().items() if name.startswith("kubernetes/")}
HYPHENS = load_case("kubernetes/k8s-014")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with kube_server.KubeServer(tmp_path_factory.mktemp("kube")) as running:
        running.user = running.user_with(RULES)
        yield running


@pytest.fixture(autouse=True)
def documented_role(server, monkeypatch, private_home):
    monkeypatch.setenv("KUBECONFIG", server.kubeconfig(server.user))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # A batch scheduler on this machine would be taken for the default one.
    monkeypatch.setenv("PATH", str(private_home))


def live(**settings):
    return Service(Settings(**settings), Wording())


def without(resource):
    rules = [
        rule | {"resources": [each for each in rule["resources"] if each != resource]}
        for rule in RULES
    ]
    return [rule for rule in rules if rule["resources"]]


async def diagnosis_of(case):
    [diagnosis] = (await diagnose_jobs(live(), [case["job"]])).diagnoses
    return diagnosis


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
async def test_recorded_objects_get_their_cause_in_pages_and_no_permission_is_missing(
    server, case, monkeypatch
):
    monkeypatch.setattr(live_api, "PAGE_SIZE", 2)
    server.load(case)
    diagnosis = await diagnosis_of(case)
    assert diagnosis.cause == case["truth"]["cause"]
    assert [gap for gap in diagnosis.gaps if "permission" in gap] == []


@pytest.mark.parametrize(
    "resource", ["pods", "nodes", "events", "pods/log", "configmaps", "queues", "podgroups"]
)
async def test_a_missing_permission_is_a_gap(server, resource, monkeypatch):
    server.load(HYPHENS)
    monkeypatch.setenv("KUBECONFIG", server.kubeconfig(server.user_with(without(resource))))
    diagnosis = await diagnosis_of(HYPHENS)
    assert any("a permission is missing" in gap for gap in diagnosis.gaps)
    assert diagnosis.cause == "topology-ignored"


async def abort(answer, controller=None):
    async def person(context, params):
        return answer

    async with (
        Client(build_server(live(verify_timeout=5)), elicitation_callback=person) as client,
        anyio.create_task_group() as group,
    ):
        found = await client.call_tool("diagnose_job", {"job": HYPHENS["job"]})
        if controller:
            group.start_soon(controller)
        menu = {"menu": found.structured_content["menu"], "number": 3}
        return (await client.call_tool("apply_action", menu)).structured_content


async def test_approved_command_arrives_once_and_a_declined_one_never(server):
    server.load(HYPHENS)
    [job] = server.items(kinds.VOLCANO_JOBS)

    async def controller():
        with anyio.fail_after(30):
            while not server.items(kinds.COMMANDS):
                await anyio.sleep(0.05)
        path = Query(kinds.VOLCANO_JOBS, "default", job["metadata"]["name"]).path
        server.patch(path, {"status": {"state": {"phase": "Aborted"}}})

    assert (await abort(ElicitResult(action="decline")))["status"] == "declined"
    assert server.items(kinds.COMMANDS) == []
    outcome = await abort(ElicitResult(action="accept", content={"number": 3}), controller)
    [command] = server.items(kinds.COMMANDS)
    server.http.delete(Query(kinds.COMMANDS, "default").path)
    assert (command["action"], command["target"]["uid"]) == ("AbortJob", job["metadata"]["uid"])
    assert (outcome["status"], outcome["job"]["state"]) == ("done", "Aborted")


async def test_a_command_that_the_role_forbids_is_reported_as_failed(server, monkeypatch):
    server.load(HYPHENS)
    monkeypatch.setenv("KUBECONFIG", server.kubeconfig(server.user_with(without("commands"))))
    outcome = await abort(ElicitResult(action="accept", content={"number": 3}))
    assert (outcome["status"], "forbidden" in outcome["summary"]) == ("failed", True)


def test_look_ups_and_a_capture_without_secrets(server, tmp_path):
    secret = "hunter2-correct-horse"
    variables = json.dumps([{"name": "DB", "value": secret}])
    text = json.dumps(HYPHENS).replace('"command": [', f'"env": {variables}, "args": ["{secret}", ')
    server.load(json.loads(text.replace('"annotations": {', f'"annotations": {{"a": "{secret}", ')))
    assert json.loads(run_bwhy("jobs", "--json").stdout)["job"] == HYPHENS["job"]
    assert json.loads(run_bwhy("job", HYPHENS["job"], "--json").stdout)["hosts"] == ["worker-1"]
    assert f"value: {secret}" not in run_bwhy("--json").stdout
    assert run_bwhy("capture", HYPHENS["job"], "-o", tmp_path / "c.json").returncode == 0
    assert secret not in (tmp_path / "c.json").read_text()
    replayed = json.loads(run_bwhy("--replay", tmp_path / "c.json", "--json").stdout)
    assert (replayed["cause"], replayed["confidence"]) == ("topology-ignored", "confirmed")


def test_missing_job_definition_and_credentials_are_each_one_sentence(server, monkeypatch):
    assert "There is no vcjob/default/gone" in run_bwhy("vcjob/default/gone").stderr
    server.undefine(kinds.VOLCANO_JOBS)
    done = run_bwhy("vcjob/default/gone")
    server.define(kinds.VOLCANO_JOBS)
    assert (done.returncode, "CRD is not installed" in done.stderr) == (1, True)
    monkeypatch.setenv("KUBECONFIG", server.kubeconfig("stranger"))
    assert "credentials were not accepted" in run_bwhy("vcjob/default/gone").stderr
