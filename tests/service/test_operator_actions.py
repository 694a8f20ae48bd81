"""An owner can see that someone else acted on their job."""

import json
from datetime import datetime

import anyio
import pytest

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder
from bwhy_tools.server.tokens import Tokens
from bwhy_tools.service.audit import done_to_my_jobs
from farm import Farm
from support.cluster import Person, StandInCluster
from support.http_server import connected, serving
from support.ibm.model import Cluster, Job
from support.ibm.site import Served

OWNER = "nobody"
FORMAT_1_EVENTS = {"proposed", "refused", "declined", "approved", "intent", "result"}


@pytest.fixture
def shared(tmp_path):
    cluster = StandInCluster(tmp_path)
    cluster.variables["BWHY_SERVER_ACTIONS"] = "true"
    cluster.farm = Farm(datetime.now().astimezone()).running(1, OWNER, "cmp1")
    cluster.farm.running(2, OWNER, "cmp2").feature("Solver", 1, 1, [], [f"{OWNER} cmp1"])
    cluster.state = cluster.home / ".local/state/bwhy"
    cluster.incident.answer("bkill 1", "Job <1> is being terminated\n")
    with serving(cluster.install()) as cluster.url:
        yield cluster


async def call(shared, user, tool, pick=None, **arguments):
    tokens = Tokens(StateFolder(Settings(state_dir=shared.state)))
    token, _ = await tokens.issue(user, "user" if user == OWNER else "operator")
    async with connected(shared.url, token, elicitation_callback=Person(pick)) as client:
        return await client.call_tool(tool, arguments)


async def kill(shared, user):
    found = (await call(shared, user, "diagnose_job", job="1")).structured_content
    [number] = [each["number"] for each in found["actions"] if each["kind"] == "kill"]
    await call(shared, user, "apply_action", number, menu=found["menu"], number=number)
    assert shared.calls("bkill") == [["bkill", "1"]]


async def told(shared, user, job="1"):
    return (await call(shared, user, "get_job", job=job)).structured_content.get("operator_actions")


@pytest.mark.anyio
async def test_the_owner_alone_is_told_and_only_of_that_job(shared):
    await kill(shared, "ops")
    [line] = await told(shared, OWNER)
    assert line.endswith('ops ran "bkill 1" through bwhy')
    report = await call(shared, OWNER, "diagnose_job", job="1")
    assert report.structured_content["operator_actions"] == [line]
    assert "Done to this job by someone else" in report.content[0].text
    assert [await told(shared, OWNER, "2"), await told(shared, "another-ops")] == [None, None]

    log = shared.state / "audit.jsonl"
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert {each["format"] for each in entries} == {1}
    assert {each["event"] for each in entries} <= FORMAT_1_EVENTS

    # As if the server had died as the command began.
    until_intent = entries[: [each["event"] for each in entries].index("intent") + 1]
    log.write_text("".join(f"{json.dumps(each)}\n" for each in until_intent) + '{"owner": "nobody"')
    [line] = await told(shared, OWNER)
    assert line.endswith("may or may not have run")

    shared.farm.running(1, OWNER, "cmp1", name="a_later_job_with_this_id")
    with serving(shared.install()) as shared.url:
        assert await told(shared, OWNER) is None


@pytest.mark.anyio
async def test_what_the_owner_did_is_not_reported_as_anothers(shared):
    await kill(shared, OWNER)
    assert await told(shared, OWNER) is None


@pytest.mark.usefixtures("private_home")
def test_the_schedulers_own_record_shows_what_an_administrator_did_and_not_what_the_owner_did():
    ran = {"placed": {"cmp1": 1}}
    jobs = [
        Job("1", state="EXIT", ending="TERM_ADMIN: job killed by root or LSF administrator", **ran),
        Job("2", state="EXIT", ending="TERM_OWNER: job killed by owner", **ran),
        Job("3", state="USUSP", stopped_by="LSF admin or root", **ran),
        Job("4", state="USUSP", stopped_by="user", **ran),
        Job("5", state="RUN", **ran),
    ]
    entries, _ = anyio.run(done_to_my_jobs, Served(Cluster(jobs=jobs)), None)
    assert {each.job: each.detail.partition(":")[0] for each in entries} == {
        "1": "killed by an administrator",
        "3": "held or suspended by an administrator",
    }
