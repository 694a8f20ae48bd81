"""The server over real stdio, driven by the SDK's client."""

import json

import pytest
from mcp import Client

from bwhy_tools.server.app import build_server
from support.cases import load_case
from support.incident import Incident, feature, replaying

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("mode", "protocol"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_every_tool_answers_over_stdio(cluster, mode, protocol):
    incident = cluster.incident.output("Waiting for license Solver_Pro\n")
    incident.licenses(feature("Solver_Pro", 1, ["bo ws1"]))
    steps = []

    async def note_progress(progress, total, message):
        steps.append(message)

    async with Client(cluster.server(), mode=mode) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments, progress_callback=note_progress)
            assert not result.is_error, result.content
            return result.structured_content

        assert client.protocol_version == protocol
        assert all(tool.output_schema for tool in (await client.list_tools()).tools)
        diagnosis = await call("diagnose_job", job=7)
        assert (diagnosis["cause"], diagnosis["license"]["free"]) == ("license-wait", 0)
        assert (await call("diagnose_job"))["job"] == "7"
        assert (await call("get_job", job="7"))["cpu_seconds"] == 0
        assert (await call("list_jobs", state="running"))["total"] == 1
        assert "Solver_Pro" in (await call("get_job_output", job="7"))["logs"][0]["tail"]
        assert (await call("get_host", host="cmp1", days=3))["cores"] == 4
        assert (await call("query_license_info", feature="solver"))["features"][0]["in_use"] == 1
    assert "Job 7: reading its output and the license servers" in steps


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("diagnose_job", {"job": "0"}, "Give a real id"),
        ("diagnose_job", {"job": "my sim"}, "Write an id as 4711"),
        ("get_job", {"job": "9"}, "Call list_jobs"),
        ("list_jobs", {"state": "stuck"}, "Use one of PEND"),
        ("list_jobs", {"user": "-V"}, "not the name of a user"),
        ("get_host", {"host": "cmp7"}, "Nearest: cmp"),
        ("query_license_info", {"server": "x y"}, "27000@lic01"),
    ],
)
async def test_errors_say_what_to_try_next(tool, arguments, advice):
    incident = Incident().answer("bjobs -UF 9", "", exit=255, stderr="Job <9> is not found\n")
    async with Client(build_server(incident.service())) as client:
        result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert advice in result.content[0].text


@pytest.mark.parametrize("probe", [True, False])
async def test_diagnosis_claims_to_be_read_only_only_without_probes(probe):
    async with Client(build_server(Incident().service(probe=probe))) as client:
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert tools["diagnose_job"].read_only_hint is not probe
    assert tools["get_job"].read_only_hint


async def test_each_call_starts_a_fresh_replay():
    async with Client(build_server(replaying(load_case("lsf/vl-050")))) as client:
        results = [await client.call_tool("diagnose_job") for _ in range(2)]
    assert [each.structured_content["confidence"] for each in results] == ["likely", "likely"]


async def test_array_is_summed_up_by_cause():
    incident = Incident()
    elements = [incident.job_text(job=f"7[{index}]", state="USUSP") for index in range(1, 301)]
    incident.answer("bjobs -UF 7", "".join(elements))
    async with Client(build_server(incident.service())) as client:
        result = await client.call_tool("diagnose_job", {"job": "7"})
    assert result.structured_content["total"] == 300
    assert "suspended-user: 1 (7[1])" in result.content[0].text
    assert "Not examined, so with no known cause: 299" in result.content[0].text


async def test_all_of_a_users_jobs_fit_and_each_keeps_its_cause(cluster, farm):
    cluster.variables["BWHY_PROBE"] = "false"
    for number in range(1, 13):
        farm.running(number, cluster.incident.user, f"cmp{number}", name=f"sim{number}")
    cluster.incident.answer(["bjobs", "-UF", *farm.records], "".join(farm.records.values()))
    async with cluster.session() as client:
        result = await client.call_tool("diagnose_job")
        whole = await client.call_tool("diagnose_job", {"limit": 20})
    found = result.structured_content
    assert len(result.content[0].text + json.dumps(found)) < 12_000
    assert (len(found["causes"]), found["total"]) == (12, 12)
    assert len(whole.structured_content["diagnoses"]) == 12 > len(found["diagnoses"]) > 1
