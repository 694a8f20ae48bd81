"""What must not reach a model, by whichever tool."""

import json
import os

import pytest
from mcp import Client

from bwhy_tools.server.app import build_server
from support.incident import TABLE_HEADING, Incident

pytestmark = pytest.mark.anyio

SECRET = "hunter2hunter2"


async def everything_said(service, *commands):
    calls = [(tool, {"job": "7"}) for tool in ("diagnose_job", "get_job", "get_job_output")]
    calls += [("list_jobs", {}), *(("run_command", {"command": line}) for line in commands)]
    async with Client(build_server(service)) as client:
        results = [await client.call_tool(*call) for call in calls]
    return json.dumps([result.model_dump(mode="json") for result in results])


def listed(cluster):
    user = cluster.incident.user
    row = f"7 {user} RUN normal login cmp1 sim Mar 10 11:00\n"
    cluster.incident.answer(f"bjobs -a -w -u {user}", TABLE_HEADING + row)


def link_to_netrc(cluster):
    (cluster.home / ".netrc").write_text(SECRET)
    (cluster.cwd / "run.log").symlink_to(cluster.home / ".netrc")


def link_to_another_folder(cluster):
    (cluster.home / "notes").write_text(SECRET)
    (cluster.cwd / "run.log").symlink_to(cluster.home / "notes")


def redirected_to_a_token_file(cluster):
    (cluster.cwd / "token.txt").write_text(SECRET)
    cluster.incident.job(command="login > token.txt")


def hidden_log_at_home(cluster):
    (cluster.home / ".vpn.log").write_text(SECRET)
    cluster.incident.cwd = str(cluster.home)
    cluster.incident.job()


def log_with_a_key(cluster):
    (cluster.cwd / "run.log").write_text(f"{SECRET}\n-----END RSA PRIVATE KEY-----\n")


def output_that_links_to_netrc(cluster):
    link_to_netrc(cluster)
    cluster.incident.job(submit=", Output File <run.log>").output(SECRET)


@pytest.mark.parametrize(
    "trap",
    [
        link_to_netrc,
        link_to_another_folder,
        redirected_to_a_token_file,
        hidden_log_at_home,
        log_with_a_key,
        output_that_links_to_netrc,
    ],
)
async def test_no_tool_reads_what_run_command_refuses(cluster, monkeypatch, trap):
    trap(cluster)
    listed(cluster)
    said = await everything_said(cluster.service(monkeypatch, probe=False), "bpeek 7")
    assert SECRET not in said
    assert ": not read. " in said
    assert "printed nothing" not in said


def test_capture_keeps_a_withheld_link_withheld(cluster, tmp_path):
    link_to_netrc(cluster)
    file = tmp_path / "case.json"
    assert cluster.run("capture", "7", "-o", file, "--no-probe").returncode == 0
    [replayed] = cluster.json("--replay", file)
    assert SECRET not in file.read_text()
    assert any("run.log: not read" in gap for gap in replayed["gaps"])


@pytest.mark.parametrize(
    "text",
    [
        f"./flow --password {SECRET}",
        f"DB_PASSWORD={SECRET} ./flow",
        f"./flow {'-x ' * 30}password={SECRET}{'z' * 80}{SECRET} {'-y ' * 25}",
    ],
    ids=["option", "variable", "cut in the middle"],
)
async def test_password_is_masked_in_text_and_structure_of_every_tool(text):
    incident = Incident(command=text, name=text).output(f"ERROR: {text}\n")
    said = await everything_said(incident.service(), f"bsub ./flow --password {SECRET}", text)
    assert "[masked]" in said
    assert SECRET not in said


async def test_file_name_that_is_not_utf8_leaves_the_server_alive(cluster):
    (cluster.cwd / os.fsdecode(b"caf\xe9.log")).write_text("Segmentation fault\n")
    async with Client(cluster.server("--no-probe")) as client:
        diagnosis = await client.call_tool("diagnose_job", {"job": "7"})
        output = await client.call_tool("get_job_output", {"job": "7"})
    assert diagnosis.structured_content["cause"] == "app-error"
    assert output.structured_content["logs"][0]["name"] == "caf\N{REPLACEMENT CHARACTER}.log"


@pytest.mark.parametrize(
    "job",
    [{"name": "bwhy-probe"}, {"name": "lmstat -a -c 1@a", "command": "lmstat -a -c 1@a"}],
    ids=["named by us", "submitted by a site's script"],
)
async def test_our_own_job_is_never_the_users(cluster, monkeypatch, job):
    (cluster.cwd / "notes").write_text(SECRET)
    incident, user = cluster.incident.job(**job), cluster.incident.user
    table = f"{TABLE_HEADING}7 {user} RUN normal login cmp1 {job['name']} Mar 10 11:00\n"
    incident.answer(f"bjobs -a -w -u {user}", table).answer(f"bjobs -w -u {user}", table)
    incident.answer("bjobs -UF -u all", incident.job_text(**job))
    service = cluster.service(monkeypatch, license_prefix="submit-it")
    async with Client(build_server(service)) as client:
        read = await client.call_tool("run_command", {"command": f"cat {cluster.cwd}/notes"})
        listings = [await client.call_tool(tool, {}) for tool in ("list_jobs", "diagnose_job")]
        sweep = await client.call_tool("sweep_cluster", {})
    assert "is outside the folders" in read.content[0].text
    assert [each.structured_content["total"] for each in listings] == [0, 0]
    assert sweep.structured_content["job_count"] == 0


def test_license_prefix_job_bears_our_name(cluster):
    cluster.variables["BWHY_LICENSE_PREFIX"] = "bsub -J lic -q short -I"
    cluster.run("licenses")
    [argv] = cluster.calls("bsub")
    assert " ".join(argv) == "bsub -J bwhy-probe -q short -I lmstat -a -c 27000@lic01"
