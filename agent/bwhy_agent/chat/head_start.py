"""Fetching the facts and the skill for a question, so that any model can answer it."""

from typing import Any, NamedTuple

from bwhy_agent.chat.question import Question
from bwhy_agent.chat.toolbox import Toolbox, ToolResult
from bwhy_tools.base.concurrency import gather


class Focus(NamedTuple):
    """What the conversation was last about."""

    job: str | None = None
    feature: str | None = None


def diagnoses_in(results: list[ToolResult]) -> list[dict[str, Any]]:
    """List the newest diagnosis of each job."""
    found: dict[str, dict[str, Any]] = {}
    for result in results:
        if result.tool == "diagnose_job" and not result.failed:
            found |= {each["job"]: each for each in result.data.get("diagnoses", [result.data])}
    return list(found.values())


async def fetch_facts(question: Question, focus: Focus, toolbox: Toolbox) -> list[ToolResult]:
    if question.topic == "license":
        return [await toolbox.call("query_license_info", feature=focus.feature)]
    if question.topic != "job":
        return []
    job_ids: list[str | None] = list(question.job_ids) or [focus.job]
    return await gather(toolbox.call("diagnose_job", job=job_id) for job_id in job_ids)


def skill_for(question: Question, results: list[ToolResult]) -> str | None:
    if question.topic == "license":
        return "license-usage"
    diagnoses = diagnoses_in(results)
    return diagnoses[0]["skill"] if diagnoses else None


def next_focus(focus: Focus, results: list[ToolResult]) -> Focus:
    diagnoses = diagnoses_in(results)
    if len(diagnoses) != 1:
        return Focus() if diagnoses else focus
    [diagnosis] = diagnoses
    feature = diagnosis["license"]
    return Focus(diagnosis["job"], feature["feature"] if feature and feature["issued"] else None)
