"""Showing a turn of the agent. The verdict and the menu are always printed by code."""

from typing import Any, NamedTuple

from rich.markdown import Markdown
from rich.text import Text as Styled

from bwhy_agent.chat.head_start import diagnoses_in
from bwhy_agent.chat.loop import Turn
from bwhy_agent.chat.toolbox import ToolResult
from bwhy_agent.cli.output import show, warn
from bwhy_tools.base.wording import Wording, printable, say
from bwhy_tools.report import listings, terminal
from bwhy_tools.results.actions import Action
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis
from bwhy_tools.results.lookups import LicenseInfo


class ShownMenu(NamedTuple):
    id: str
    subject: str
    actions: list[Action]
    is_a_command: bool  # that the model asked for


def menu_of(turn: Turn) -> ShownMenu | None:
    """Pick the one menu that a typed number will mean."""
    results = turn.results if turn.source == "model" else turn.results[: turn.fetched]
    asked_for = [
        each.data for each in results if each.tool != "diagnose_job" and each.data.get("menu")
    ]
    diagnoses = diagnoses_in(results)
    offers = asked_for[-1:] or (diagnoses if len(diagnoses) == 1 else [])
    if not offers or not offers[0]["menu"]:
        return None
    actions = [Action.model_validate(action) for action in offers[0]["actions"]]
    return ShownMenu(offers[0]["menu"], offers[0].get("job", ""), actions, "ran" in offers[0])


def print_menu(menu: ShownMenu, wording: Wording) -> None:
    heading = (
        say("chat.options_for", job=menu.subject)
        if menu.subject
        else say("report.asked_for" if menu.is_a_command else "report.options")
    )
    show(Styled("\n" + wording(heading), style="bold cyan"))
    show(terminal.menu(menu.actions, wording))


def print_turn(turn: Turn, wording: Wording) -> None:
    if turn.source == "greeting":
        print(wording.label("chat.greeting"))
    elif turn.source == "model":
        show(Styled(turn.answer))
        for diagnosis in diagnoses_in(turn.results):
            if turn.disagrees or turn.told.get(diagnosis["job"]) != diagnosis["cause"]:
                verdict = say("chat.verdict", job=diagnosis["job"], cause=diagnosis["cause"])
                show(Styled(f"\n{wording(verdict)} {diagnosis['summary']}", style="bold"))
        if turn.disagrees:
            show(Styled(wording.label("chat.two_views"), style="yellow"))
        if menu := menu_of(turn):
            print_menu(menu, wording)
    else:
        _print_report(turn, wording)
    if turn.replies:
        key = (
            "chat.usage_estimated"
            if any(reply.is_estimate for reply in turn.replies)
            else "chat.usage"
        )
        warn(wording(say(key, **_usage(turn))))


def _print_report(turn: Turn, wording: Wording) -> None:
    facts = turn.results[: turn.fetched]
    key = "chat.report_instead" if any(not result.failed for result in facts) else "chat.no_report"
    show(Styled(wording(say(key, why=turn.notice)) + "\n", style="yellow"))
    for result in facts:
        _print_result(result, wording)


def _print_result(result: ToolResult, wording: Wording) -> None:
    if result.failed:
        warn("bwhy: " + printable(result.text).partition(": ")[2])
    elif result.tool == "query_license_info":
        info = LicenseInfo.model_validate(result.data)
        print("\n".join([listings.features(info.features, info.total, wording), *info.notes]))
    elif result.tool != "diagnose_job":
        show(Markdown(result.text, hyperlinks=False))
    elif "cause" in result.data:
        show(terminal.report(Diagnosis.model_validate(result.data), wording, verbose=False))
    elif result.data["diagnoses"]:
        show(terminal.overview(Diagnoses.model_validate(result.data), wording))
    else:
        print(wording.label("report.no_jobs"))


def _usage(turn: Turn) -> dict[str, int]:
    return {
        "model_calls": len(turn.replies),
        "prompt_tokens": sum(reply.prompt_tokens for reply in turn.replies),
        "completion_tokens": sum(reply.completion_tokens for reply in turn.replies),
    }


def as_json(turn: Turn, wording: Wording) -> dict[str, Any]:
    diagnoses, menu = diagnoses_in(turn.results), menu_of(turn)
    facts = "\n\n".join(result.text for result in turn.results[: turn.fetched])
    answers = {"model": turn.answer, "report": facts, "greeting": wording.label("chat.greeting")}
    return {
        "answer": answers[turn.source],
        "source": turn.source,
        "notice": wording(turn.notice) if turn.notice else None,
        "disagrees": turn.disagrees,
        "diagnoses": diagnoses,
        "menu": menu.id if menu else None,
        "actions": [action.model_dump(mode="json") for action in menu.actions] if menu else [],
        "usage": _usage(turn),
    }
