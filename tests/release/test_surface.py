"""A program that was written against a release keeps working. Wording and figures may change."""

import json

import anyio
import pytest
from typer.testing import CliRunner

from bwhy_agent.cli import build_app
from release.compare import changed_outputs, changed_types, listed, refused_inputs
from release.releases import RELEASES, each_entry, each_release, recorded, stored
from release.stage import Stage, over_http
from release.views import command_line

pytestmark = pytest.mark.xdist_group("release")


def cut_short(release):
    """The calls for which the release gave only a part of a list, each with that part's limit."""
    found = {}
    for call, result in recorded(release, "tool_calls").items():
        name, _, text = call.partition(" ")
        arguments, result = json.loads(text or "{}"), result["json"] or {}
        length = len(result.get("jobs", result.get("features", ())))
        if 0 < length < result.get("total", 0) and "limit" not in arguments:
            found[call] = f"{name} {json.dumps(arguments | {'limit': length})}"
    return found


@pytest.fixture(scope="module")
def commands():
    return command_line()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Today's tools, and their results for each release's calls."""
    found = {}
    for release in RELEASES:
        with Stage(tmp_path_factory.mktemp("served"), stored(release)) as stage:
            calls = [*recorded(release, "tool_calls"), *cut_short(release).values()]
            found[release] = anyio.run(stage.over_stdio, calls)
            with stage.serving_http() as address:
                token = next(iter(recorded(release, "token_calls")))
                shared = anyio.run(over_http, address, token, [])
        found[release]["tools"].setdefault("list_menus", shared["tools"].get("list_menus"))
    return found


@each_entry("options", "command")
def test_a_command_takes_its_old_options_and_needs_no_more(release, command, commands):
    assert list(refused_inputs(recorded(release, "options")[command], commands[command])) == []


@each_entry("commands", "line")
def test_a_command_keeps_its_exit_status_and_its_json_keys(release, line, stage):
    old, new = recorded(release, "commands")[line], stage.run(line)
    assert new["exit"] == old["exit"], stage.stderr
    assert list(changed_types(old["json"], new["json"])) == []
    assert len(new["json"]) >= len(old["json"])
    assert listed(new["json"]) == listed(old["json"])


@each_release
def test_each_demo_keeps_its_name_and_cause(release):
    app = build_app("demo")
    for name, cause in recorded(release, "demos").items():
        done = CliRunner().invoke(app, ["demo", name, "--json"])
        assert done.exit_code == 0, done.stderr
        assert json.loads(done.stdout.splitlines()[0]).get("cause") == cause


@each_entry("tools", "tool")
def test_a_tool_takes_its_old_arguments_and_promises_its_old_keys(release, tool, served):
    old, new = recorded(release, "tools")[tool], served[release]["tools"][tool]
    assert list(refused_inputs(old["input"], new["input"])) == []
    assert list(changed_outputs(old["output"], new["output"])) == []
    assert new["read_only"] == old["read_only"]


@each_entry("tool_calls", "call")
def test_a_tool_call_keeps_its_outcome_and_its_json_keys(release, call, served):
    old, new = recorded(release, "tool_calls")[call], served[release]["results"][call]
    assert new["is_error"] == old["is_error"]
    assert list(changed_types([old["json"]], [new["json"]])) == []


@each_entry("tool_calls", "call")
def test_a_tool_call_lists_what_it_listed(release, call, served):
    old, new = recorded(release, "tool_calls")[call], served[release]["results"][call]
    if call in cut_short(release):
        # Such a part is now kept under 12,000 characters. With a limit it is as long as it was.
        part = listed(new["json"])
        assert part
        assert part == listed(old["json"])[: len(part)]
        assert new["json"]["total"] == old["json"]["total"]
        new = served[release]["results"][cut_short(release)[call]]
    assert listed(new["json"]) == listed(old["json"])
