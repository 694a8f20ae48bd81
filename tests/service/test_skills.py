"""The skills follow the specification, tell the truth about the tools, and reach every client."""

import re

import pytest
import skills_ref
from mcp import Client
from mcp.extensions.skills.client import SkillsClientExtension

from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.commands.rules import Rules
from bwhy_tools.commands.syntax import parse_line
from bwhy_tools.schedulers import Submission
from bwhy_tools.schedulers.registry import read_request
from bwhy_tools.server.app import build_server
from support.cases import ROOT
from support.cluster import run_bwhy
from support.incident import Incident

pytestmark = pytest.mark.anyio

SKILLS = sorted((ROOT / "skills").iterdir())
each_skill = pytest.mark.parametrize("folder", SKILLS, ids=lambda path: path.name)
# Named in passing, and not as something to run.
MENTIONS = {"ps", "tail", "tee", "-M", "-R", "--mem=N", '-R "rusage[mem=N]"'}


@each_skill
def test_skill_is_valid_short_and_self_contained(folder):
    assert skills_ref.validate(folder) == []
    text = (folder / "SKILL.md").read_text(encoding="utf-8")
    assert len(text.splitlines()) < 80
    linked = {folder / path for path in re.findall(r"\]\((.+?)\)", text)}
    assert linked == set(folder.glob("references/*"))


@each_skill
def test_its_copy_of_the_rules_has_not_drifted(folder):
    source = (ROOT / "prompts" / "rules.md").read_bytes()
    assert (folder / "references" / "rules.md").read_bytes() == source, "copy prompts/rules.md"


@each_skill
async def test_every_tool_cause_and_command_that_it_names_exists_and_is_allowed(folder):
    async with Client(build_server(Incident().service())) as client:
        tools = {tool.name for tool in (await client.list_tools()).tools}
    text = "".join(path.read_text(encoding="utf-8") for path in folder.rglob("*.md"))
    spans = {" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)}
    # These are for the user's own shell, or are names in a manifest.
    named = {span for span in spans if not re.match("kubectl |volcano.sh/|gang.sched", span)}
    commands = named - tools - CAUSES.keys() - MENTIONS
    assert named
    for command in commands:
        [stage] = parse_line(command.replace("JOB", "7"), {})
        request = read_request(stage.argv)
        if request is None:
            Rules().check(stage.words)
        elif isinstance(request, Submission) and not re.search("strace|COMMAND", command):
            assert Rules().check(parse_line(" ".join(request.command), {})[0].words).rule.on_node


async def test_skills_come_by_extension_by_prompt_and_by_tool(cluster):
    async with Client(cluster.server(), extensions=[SkillsClientExtension()]) as client:
        listed = (await client.extension(SkillsClientExtension).list_skills()).skills
        prompts = (await client.list_prompts()).prompts
        prompt = await client.get_prompt("lsf-job-slow", {"question": "is 7 dead?"})
        signs = await client.call_tool("read_skill", {"name": "lsf-job-slow/references/signs.md"})
        outside = await client.call_tool("read_skill", {"name": "../../etc/passwd"})
        instructions = client.instructions
    names = {folder.name for folder in SKILLS}
    assert {each.name for each in listed} == {each.name for each in prompts} == names
    assert re.search("(?s)## Steps.*# Rules.*is 7 dead", prompt.messages[0].content.text)
    assert "Wait channels" in signs.content[0].text
    assert (outside.is_error, "lsf-job-slow" in outside.content[0].text) == (True, True)
    assert "License first" in instructions
    assert f"The current user is {cluster.incident.user}" in instructions


async def test_site_adds_and_overrides_skills_and_conventions(tmp_path):
    for name in ("our-flow", "license-usage"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(
            f"---\nname: {name}\ndescription: Ours\n---\nAsk CAD."
        )
    (tmp_path / "conventions.md").write_text("Use the queue {{ night }}.")
    async with Client(build_server(Incident().service(skills_dir=tmp_path))) as client:

        async def read(name):
            return (await client.call_tool("read_skill", {"name": name})).content[0].text

        assert [await read("our-flow"), await read("license-usage")] == ["Ask CAD."] * 2
        assert "Use the queue {{ night }}." in await read("lsf-job-slow/references/rules.md")
        assert "Use the queue {{ night }}." in client.instructions


def test_install_copies_valid_skills_and_keeps_a_changed_copy(tmp_path):
    assert run_bwhy("skills", "--install", tmp_path / "s").returncode == 0
    assert [skills_ref.validate(tmp_path / "s" / each.name) for each in SKILLS] == [[]] * len(
        SKILLS
    )
    changed = tmp_path / "s" / "lsf-job-slow" / "SKILL.md"
    changed.write_text("mine")
    assert run_bwhy("skills", "--install", tmp_path / "s").returncode == 1
    assert changed.read_text() == "mine"
    assert run_bwhy("skills", "--install", tmp_path / "s", "--force").returncode == 0
    assert changed.read_text() != "mine"
