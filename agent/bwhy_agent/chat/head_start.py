"""Fetching the facts and the skill for a question, so that any model can answer it."""

import re
from typing import Any, NamedTuple

from bwhy_agent.chat.question import Question
from bwhy_agent.chat.toolbox import Toolbox
from bwhy_agent.tool_result import ToolResult
from bwhy_tools.base.concurrency import gather

MAX_QUERY_CHARS = 200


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
    if question.topic == "regression":
        return [await toolbox.call("triage_jobs", what=question.job_ids)]
    if question.topic == "documents":
        return await _with_documents(question, focus, toolbox)
    if question.topic != "job":
        return []
    # In a talk about a job, a pid is one of that job's.
    named = [each for each in question.job_ids if not (focus.job and each.startswith("pid/"))]
    job_ids: list[str | None] = list(named) or [focus.job]
    return await gather(toolbox.call("diagnose_job", job=job_id) for job_id in job_ids)


async def _with_documents(question: Question, focus: Focus, toolbox: Toolbox) -> list[ToolResult]:
    """The error that someone means is in a job's evidence, and not in the question."""
    job_id = next(iter(question.job_ids), focus.job)
    results = [await toolbox.call("diagnose_job", job=job_id)] if job_id else []
    stated = [proof["text"] for each in diagnoses_in(results) for proof in each["evidence"]]
    summaries = [each["summary"] for each in diagnoses_in(results)]
    quoted = re.findall(r'(?m)^[^"“\n]*+["“](.+)["”]', "\n".join([*summaries, *stated]))
    query = next(iter([*quoted, *summaries]), question.text)
    return [*results, await toolbox.call("search_docs", query=query[:MAX_QUERY_CHARS])]


def skill_for(question: Question, results: list[ToolResult]) -> str | None:
    if question.topic == "license":
        return "license-usage"
    if question.topic == "regression":
        return "regression-triage"
    diagnoses = diagnoses_in(results)
    if diagnoses and diagnoses[0]["waits"] and diagnoses[0]["license"] is None:
        return "inside-a-job"
    return diagnoses[0]["skill"] if diagnoses else None


def next_focus(focus: Focus, results: list[ToolResult]) -> Focus:
    diagnoses = diagnoses_in(results)
    if len(diagnoses) != 1:
        return Focus() if diagnoses else focus
    [diagnosis] = diagnoses
    feature = diagnosis["license"]
    return Focus(diagnosis["job"], feature["feature"] if feature and feature["issued"] else None)
