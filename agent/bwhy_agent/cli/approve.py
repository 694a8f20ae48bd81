"""Picking an option at a terminal: `bwhy approve`, the prompt after a report, and `bwhy audit`."""

import sys
import unicodedata
from typing import Annotated

import typer
from rich.text import Text as Styled

from bwhy_agent.cli.common import JsonOption, LangOption, run, started
from bwhy_agent.cli.output import at_terminal, print_json, show, show_table, showing_progress, warn
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.facts.caller import Pick
from bwhy_tools.report import menus, terminal
from bwhy_tools.results.actions import Outcome
from bwhy_tools.results.diagnosis import PickOutcome
from bwhy_tools.results.menu import Menu
from bwhy_tools.service.audit import DAYS, audit_entries, done_to_my_jobs
from bwhy_tools.service.core import Service
from bwhy_tools.service.picks import approvals_for_a_pick

MAX_SHOWN_IN_FULL = 3


def as_number(typed: str) -> int | None:
    text = unicodedata.normalize("NFKC", typed).strip().removesuffix(".")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 5 else None


def _ask(prompt: str) -> str:
    try:
        return input(prompt)
    except (EOFError, KeyboardInterrupt, UnicodeDecodeError):
        print()
        return ""


def offer(service: Service, menu_id: str) -> None:
    """Ask for a number, with the menu on screen. Anything but a number leaves it open."""
    approvals, wording = service.approvals(), service.wording
    menu = run(lambda: approvals.open(menu_id))
    last = len(menu.actions)
    prompt = wording(say("report.prompt", last=last))
    number = as_number(_ask("\n" + prompt))
    while number is not None and not 1 <= number <= last:
        print(wording(say("refusal.no_such_option", number=number, last=last)))
        number = as_number(_ask(prompt))
    if number is None:
        print(run(lambda: approvals.leave(menu, "declined")).summary)
        return
    outcome = apply_pick(service, menu_id, number)
    if isinstance(outcome, PickOutcome) and outcome.diagnosis and outcome.diagnosis.menu:
        offer(service, outcome.diagnosis.menu)
    elif outcome.status in ("failed", "unverified"):
        raise typer.Exit(1)


def apply_pick(service: Service, menu_id: str, number: int) -> Outcome:
    """Run what a person has just typed at the terminal."""
    # The person may have taken a while, so nothing read before the prompt is reused.
    approvals = approvals_for_a_pick(service)
    try:
        with showing_progress(service.wording) as progress:
            outcome = run(lambda: approvals.apply(menu_id, Pick(number, "terminal"), progress))
    except typer.Exit:
        if approvals.outcome:
            _print_outcome(approvals.outcome)
        else:
            print(service.wording.label("outcome.interrupted_before"))
        raise
    _print_outcome(outcome)
    if isinstance(outcome, PickOutcome) and outcome.diagnosis:
        print()
        show(terminal.report(outcome.diagnosis, service.wording, verbose=False))
    return outcome


def _print_outcome(outcome: Outcome) -> None:
    # Of many jobs, the summary quotes what went wrong, and the audit log has the rest.
    for step in [] if outcome.results else outcome.steps:
        if step.output.strip():
            print(step.output.rstrip())
    print(outcome.summary)


def _show_menu(menu: Menu, wording: Wording) -> None:
    until = f"{menu.expires_at.astimezone():%H:%M}"
    show(Styled(wording(say("report.menu_heading", menu=menu.menu, until=until)), style="bold"))
    show(Styled(f"{menus.subject(menu, wording)}\n{menu.summary}"))
    show(terminal.menu(menu.actions, wording))


def approve(
    menu: Annotated[str | None, typer.Argument(metavar="MENU", help="A menu's id.")] = None,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """List the pending menus, and pick an option of one. Picking needs a terminal."""
    with started(lang) as service:
        approvals, wording = service.approvals(), service.wording
        pending = [run(lambda: approvals.open(menu))] if menu else run(approvals.pending)
        if json:
            for each in pending:
                print_json(each)
            return
        if not pending:
            print(wording.label("report.no_menus"))
            return
        if len(pending) > 1 and at_terminal():
            pending = _choose_menu(pending, wording)
        if len(pending) > MAX_SHOWN_IN_FULL:
            show_table(menus.table(pending, wording))
        else:
            for each in pending:
                _show_menu(each, wording)
        if not at_terminal():
            if menu:
                raise BwhyError(say("refusal.no_terminal"))
            print(wording.label("refusal.no_terminal"), file=sys.stderr)
        elif pending:
            offer(service, pending[0].menu)


def _choose_menu(pending: list[Menu], wording: Wording) -> list[Menu]:
    # Menus go by letters, so that a number meant for one is never taken for an option.
    by_letter = dict(zip("abcdefghijklmnopqrstuvwxyz", reversed(pending), strict=False))
    rows = [
        (
            Styled(f"{letter})"),
            Styled(f"{each.menu} {menus.subject(each, wording)}\n{each.summary}"),
        )
        for letter, each in by_letter.items()
    ]
    show(terminal.hanging(rows))
    typed = _ask(wording.label("report.which_menu")).strip().lower()
    return [each for letter, each in by_letter.items() if typed in (letter, each.menu)]


def audit(
    my_jobs: Annotated[
        bool,
        typer.Option("--my-jobs", help="Show who else has killed, held or suspended your jobs."),
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Show only the last entries.")] = None,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """Show what was proposed, refused, approved and done."""
    with started(lang) as service:
        wording = service.wording
        if my_jobs:
            entries, gaps = run(lambda: done_to_my_jobs(service, limit))
            notes = [*gaps, say("acted.limits", days=DAYS)]
        else:
            entries, notes = run(lambda: audit_entries(service, limit)), []
        if json:
            for entry in entries:
                print_json(entry)
        elif my_jobs and not entries:
            print(wording(say("acted.none")))
        else:
            show_table(menus.audit_table(entries, wording))
        for note in notes:
            warn(wording(note))
