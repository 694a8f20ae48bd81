"""The HTTP server, whose account may do and read more than any of its callers."""

import os
import pwd
import shutil
import socket
import subprocess
import threading
from datetime import datetime

import anyio
import httpx2
import pytest
import uvicorn
from mcp.types import ElicitResult

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder
from bwhy_tools.server.http import build_app
from bwhy_tools.server.tokens import Tokens
from farm import Farm
from support.cluster import StandInCluster
from support.http_server import connected, serving
from support.incident import Incident

pytestmark = [pytest.mark.anyio, pytest.mark.xdist_group("http")]

# The files that the tests write are this account's, so to "nobody" they are someone else's.
ME, OTHER = pwd.getpwuid(os.getuid()).pw_name, "nobody"
SECRET = "Waiting for license Secret_Feature"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


class Shared(StandInCluster):
    def __init__(self, folder, **variables):
        super().__init__(folder)
        self.variables |= variables
        self.tokens = Tokens(StateFolder(Settings(state_dir=self.home / ".local/state/bwhy")))
        (self.cwd / "private.log").write_text(SECRET)
        (self.cwd / "link.out").symlink_to("private.log")
        self.farm = farm = Farm(datetime.now().astimezone())
        here = {"cwd": str(self.cwd), "submit": ", Output File <link.out>"}
        farm.running(1, ME, "cmp1", name="my_design", **here).running(2, OTHER, "cmp2", **here)
        farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], [f"{ME} cmp1", f"{OTHER} cmp2"])
        for job in (1, 2):
            self.incident.answer(f"bpeek {job}", SECRET)

    async def call(self, user, tool, /, pick=None, role="user", mode="auto", **arguments):
        async def person(context, params):
            return ElicitResult(action="accept", content={"number": pick})

        token, _ = await self.tokens.issue(user, role)
        async with connected(self.url, token, elicitation_callback=person, mode=mode) as client:
            return await client.call_tool(tool, arguments)

    def post(self, token, body=HELLO, **headers):
        headers |= {"Accept": "application/json, text/event-stream"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.post(self.url, json=body, headers=headers, trust_env=False, verify=False)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    variables = {"BWHY_SERVER_ACTIONS": "true", "BWHY_CACHE_SECONDS": "600"}
    cluster = Shared(tmp_path_factory.mktemp("shared"), **variables)
    with serving(cluster.install()) as cluster.url:
        yield cluster


def test_tokens_are_needed_are_stored_hashed_and_can_be_revoked(shared):
    [issued] = shared.json("token", "issue", "cy")
    token = issued["token"]
    assert [shared.post(each).status_code for each in (None, "bwhy_x", token)] == [401, 401, 200]
    assert not any(token in path.read_text() for path in shared.home.rglob("*.json"))
    assert issued["id"] in shared.run("token", "list").stdout
    assert shared.run("token", "revoke", issued["id"]).returncode == 0
    assert shared.post(token).status_code == 401
    assert shared.url.startswith("http://127.0.0.1:")


async def test_host_origin_size_and_sessions_are_checked(shared):
    (token, _), (another, _) = [await shared.tokens.issue(name, "user") for name in (ME, OTHER)]
    assert shared.post(token, Host="elsewhere.example").status_code == 421
    assert shared.post(token, Origin="https://elsewhere.example").status_code == 403
    assert shared.post(token, HELLO | {"id": "x" * 300_000}).status_code == 413
    session = {"mcp-session-id": shared.post(token).headers["mcp-session-id"]}
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    assert [shared.post(each, ping, **session).is_success for each in (token, another)] == [1, 0]


async def test_by_default_there_are_no_actions_and_one_users_flood_stops_no_other(tmp_path):
    cluster = Shared(tmp_path, BWHY_REQUESTS_PER_MINUTE="8")
    with serving(cluster.install()) as cluster.url:
        token, _ = await cluster.tokens.issue(OTHER, "user")
        assert [cluster.post(token).status_code for _ in range(9)][-2:] == [200, 429]
        health = httpx2.get(cluster.url.replace("/mcp", "/health"), trust_env=False)
        found = (
            await cluster.call(ME, "diagnose_job", role="operator", job="1")
        ).structured_content
        assert (await cluster.call(ME, "apply_action", menu="0", number=1)).is_error
    assert health.json() == {"status": "ok"}
    assert (found["menu"], [each for each in found["actions"] if each["commands"]]) == (None, [])


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("diagnose_job", {"job": "1"}, "not yours"),
        ("get_job", {"job": "1"}, "not yours"),
        ("get_job_output", {"job": "1"}, "not yours"),
        ("list_jobs", {"user": "all"}, "operators only"),
        ("query_job_history", {"user": ME}, "operators only"),
        ("sweep_cluster", {}, "operators only"),
        ("query_license_info", {"server": "1@127.0.0.1"}, "only its own license servers"),
        ("run_command", {"command": "bjobs -l 1"}, "not yours"),
        ("run_command", {"command": "bjobs -u all"}, "operators only"),
        ("run_command", {"command": "bjobs 0"}, "real id"),
        ("run_command", {"command": "bhist -l 1"}, "operators only"),
        ("run_command", {"command": "bpeek 2"}, "scheduler queries only"),
        ("run_command", {"command": "cat private.log"}, "scheduler queries only"),
        ("run_command", {"command": "lsid | grep -r Secret"}, "cannot follow a pipe"),
        ("run_command", {"command": "lsid | cat private.log"}, "cannot follow a pipe"),
        ("run_command", {"command": "lmstat -a -c 1@127.0.0.1"}, "scheduler queries only"),
        ("run_command", {"command": "bsub -I hostname"}, "scheduler queries only"),
        ("run_command", {"command": "bkill 2"}, "scheduler queries only"),
    ],
)
async def test_a_user_is_refused(shared, tool, arguments, said):
    result = await shared.call(OTHER, tool, **arguments)
    assert (result.is_error, said in result.content[0].text) == (True, True)


async def test_a_users_job_query_is_narrowed_to_their_own(shared):
    result = await shared.call(OTHER, "run_command", command="bjobs -w")
    rows = result.structured_content["stdout"].splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["2"]


@pytest.mark.parametrize("tool", ["get_job_output", "diagnose_job"])
async def test_paths_that_point_at_anothers_file_are_not_followed(shared, tool):
    stolen = await shared.call(OTHER, tool, job="2")
    assert "Secret_Feature" not in stolen.model_dump_json()
    assert "does not belong to nobody" in str(stolen.structured_content["gaps"])
    assert ["bpeek", "2"] not in shared.calls()
    by_operator = await shared.call("ops", tool, role="operator", job="1")
    assert "Secret_Feature" not in by_operator.model_dump_json()
    assert "Secret_Feature" in (await shared.call(ME, tool, job="1")).model_dump_json()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_callers_at_once_get_their_own_answers_from_one_license_query(shared, mode):
    before = len(shared.calls("lmstat"))
    results = await gather(shared.call(user, "diagnose_job", mode=mode) for user in [ME, OTHER] * 4)
    assert [each.structured_content["job"] for each in results] == ["1", "2"] * 4
    assert len(shared.calls("lmstat")) == max(before, 1)
    assert "are shared, and up to" in results[0].content[0].text


async def test_a_menu_is_its_users_and_the_operators(shared):
    found = (await shared.call(ME, "diagnose_job", job="1")).structured_content
    menu, kill = found["menu"], found["actions"][-1]["number"]
    assert menu not in (await shared.call(OTHER, "list_menus")).model_dump_json()
    refused = await shared.call(OTHER, "apply_action", kill, menu=menu, number=kill)
    assert ("another user" in refused.content[0].text, shared.calls("bkill")) == (True, [])
    assert menu in (await shared.call("ops", "list_menus", role="operator")).content[0].text
    await shared.call("ops", "apply_action", kill, "operator", menu=menu, number=kill)
    assert shared.calls("bkill") == [["bkill", "1"]]
    approvals = [each for each in shared.json("audit") if each["event"] == "approved"]
    assert [each["user"] for each in approvals] == ["ops"]


@pytest.fixture(scope="module")
def open_url(tmp_path_factory):
    """The real application. The suite cannot send a token, so one is added to each request."""
    service = Incident().service(state_dir=tmp_path_factory.mktemp("state"))
    token, _ = anyio.run(Tokens(StateFolder(service.settings)).issue, "ada", "user")
    app = build_app(service)

    async def with_token(scope, receive, send):
        header = (b"authorization", f"Bearer {token}".encode())
        await app(scope | {"headers": [*scope.get("headers", ()), header]}, receive, send)

    config = uvicorn.Config(with_token, log_level="error", ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


# The suite's other scenarios need its own fixture tools, or features that bwhy does not declare.
@pytest.mark.skipif(not shutil.which("conformance"), reason="needs the MCP conformance suite")
@pytest.mark.parametrize(
    "scenario",
    [
        "server-initialize",
        "ping",
        "tools-list",
        "prompts-list",
        "resources-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ],
)
def test_conformance_scenario_passes(open_url, scenario, tmp_path):
    argv = ["conformance", "server", "--url", open_url, "--scenario", scenario]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, " 0 failed" in done.stdout) == (0, True), done.stdout
    assert "Passed: 0/" not in done.stdout
