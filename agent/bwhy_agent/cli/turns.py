"""Showing a turn of the agent. Code alone words the verdict, what was done, and the menu."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.markdown import Markdown
from rich.text import Text as Styled

from bwhy_agent.chat.head_start import diagnoses_in
from bwhy_agent.chat.offers import ShownMenu
from bwhy_agent.chat.turn import Turn
from bwhy_agent.cli.output import show, warn
from bwhy_agent.guards import Review
from bwhy_agent.tool_result import ToolResult
from bwhy_tools.base.wording import Verbatim, Wording, first_few, printable, say
from bwhy_tools.facts.causes import WORKING
from bwhy_tools.report import listings, terminal
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis
from bwhy_tools.results.lookups import LicenseInfo

MAX_VERDICTS = 5


class Paragraph(NamedTuple):
    text: str
    style: str = ""


def _paragraphs(turn: Turn, review: Review, wording: Wording) -> Iterator[Paragraph]:
    """A proven answer leads. Any other follows bwhy's own verdict, and is marked as a whole."""
    verdicts = list(_verdicts(turn, review, wording))
    mark = "" if review.is_proven else f"{wording.label('chat.unverified')} "
    if not review.is_proven:
        yield from verdicts
    yield Paragraph(mark + review.text)
    if review.is_proven:
        yield from verdicts
    if review.quotes:
        lines = [f"  > {quote.text} [{quote.result.tool}]" for quote in review.quotes]
        yield Paragraph("\n".join([wording.label("chat.quotes"), *lines]))
    if review.forged:
        yield Paragraph(wording(say("chat.forged", count=len(review.forged))), "yellow")
    if review.fix:
        yield Paragraph(mark + wording(say("chat.fix", fix=Verbatim(review.fix))))
    diagnoses = diagnoses_in(turn.results)
    states = [say("chat.state", job=each["job"], state=each["state"]) for each in diagnoses]
    yield Paragraph(wording(say("chat.nothing_done", states=first_few(states) or None)), "bold")
    if _may_want_it_ended(turn, review) and turn.diagnosis:
        yield Paragraph(wording(say("chat.ask_to_end", job=turn.diagnosis["job"])), "dim")


def _verdicts(turn: Turn, review: Review, wording: Wording) -> Iterator[Paragraph]:
    for each in diagnoses_in(turn.results)[:MAX_VERDICTS]:
        about = {"job": each["job"], "cause": each["cause"], "summary": Verbatim(each["summary"])}
        is_news = turn.told.get(each["job"]) != each["cause"]
        if review.overrules and each is turn.diagnosis:
            yield Paragraph(
                wording(say("chat.overruled", new=review.form.cause, **about)), "yellow"
            )
        elif review.disagrees or not review.is_proven or is_news:
            verdict = f"{wording(say('chat.verdict', **about))} {each['summary']}"
            needs_a_fix = not review.is_proven and is_news and not turn.has_shown_facts
            yield Paragraph(f"{verdict} {each['fix']}" if needs_a_fix else verdict, "bold")


def _may_want_it_ended(turn: Turn, review: Review) -> bool:
    is_offered = turn.menu and any(each.kind == "kill" for each in turn.menu.actions)
    is_running = turn.diagnosis and turn.diagnosis["details"]["phase"] == "running"
    is_stuck = review.overrules and review.form.cause not in WORKING
    is_on_their_mind = turn.question.mentions_a_loss and not turn.question.asks_for
    return bool(
        (is_stuck or is_on_their_mind) and is_running and not is_offered and not turn.refusal
    )


def print_menu(menu: ShownMenu, wording: Wording) -> None:
    heading = (
        say("chat.options_for", job=menu.subject)
        if menu.subject
        else say("report.asked_for" if menu.was_asked_for else "report.options")
    )
    show(Styled("\n" + wording(heading), style="bold cyan"))
    show(terminal.menu(menu.actions, wording))


def print_facts(turn: Turn, wording: Wording) -> None:
    """Show bwhy's own report while the model is at work. Its answer may yet change the menu."""
    causes = {each["job"]: each["cause"] for each in diagnoses_in(turn.facts)}
    if not any(not each.failed for each in turn.facts) or (causes and causes == turn.told):
        return
    for result in turn.facts:
        _print_result(result, wording)
    show(Styled(f"\n{wording.label('chat.model_follows')}\n", style="dim"))
    turn.has_shown_facts = True


def print_turn(turn: Turn, wording: Wording) -> None:
    if turn.source == "greeting":
        print(wording.label("chat.greeting"))
    elif turn.review:
        for place, paragraph in enumerate(_paragraphs(turn, turn.review, wording)):
            show(Styled("\n" * bool(place) + paragraph.text, style=paragraph.style))
    else:
        _print_report(turn, wording)
    if turn.refusal:
        show(Styled(f"\n{wording(turn.refusal)}", style="yellow"))
    # A triage's own text ends with its menu.
    if turn.menu and (turn.review or turn.menu.subject):
        print_menu(turn.menu, wording)
    if turn.replies:
        is_estimate = any(reply.is_estimate for reply in turn.replies)
        warn(wording(say("chat.usage_estimated" if is_estimate else "chat.usage", **_usage(turn))))


def _print_report(turn: Turn, wording: Wording) -> None:
    facts = [] if turn.has_shown_facts else turn.facts
    key = "chat.report_instead" if any(not result.failed for result in facts) else "chat.no_report"
    show(Styled(wording(say(key, why=turn.notice)) + "\n" * bool(facts), style="yellow"))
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
        diagnosis = Diagnosis.model_validate(result.data | {"actions": []})
        show(terminal.report(diagnosis, wording, verbose=False))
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
    review, menu, notice = turn.review, turn.menu, turn.notice or turn.refusal
    if review:
        parts = [each.text for each in _paragraphs(turn, review, wording)]
    elif turn.source == "greeting":
        parts = [wording.label("chat.greeting")]
    else:
        parts = [result.text for result in turn.facts]
    quotes = review.quotes if review else []
    return {
        "answer": "\n\n".join(parts),
        "source": turn.source,
        "notice": wording(notice) if notice else None,
        "verified": bool(review and review.is_proven and not review.unknown),
        "cause": review.form.cause if review else None,
        "disagrees": bool(review and review.overrules),
        "quotes": [{"text": each.text, "source": each.result.tool} for each in quotes],
        "diagnoses": diagnoses_in(turn.results),
        "menu": menu.id if menu else None,
        "actions": [action.model_dump(mode="json") for action in menu.actions] if menu else [],
        "usage": _usage(turn),
    }
