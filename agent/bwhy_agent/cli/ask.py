"""`bwhy ask` and `bwhy chat`."""

import json as json_module
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from typing import Annotated

import typer

from bwhy_agent.chat.loop import Agent
from bwhy_agent.chat.offers import ShownMenu
from bwhy_agent.chat.question import is_chinese, picked_number
from bwhy_agent.chat.turn import Turn
from bwhy_agent.cli import approve, turns
from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    Style,
    run,
    started,
)
from bwhy_agent.cli.offer import offer_or_mention
from bwhy_agent.cli.output import at_terminal, showing_progress, warn
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings_files import load_wording
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import say
from bwhy_tools.service.core import Service

HISTORY_LINES = 500
INTERRUPTED = 130

ModelOption = Annotated[str | None, typer.Option(help="The model's name at OPENAI_BASE_URL.")]
AnonymizeOption = Annotated[
    bool, typer.Option("--anonymize", help="Replace user, host and path names for the model.")
]


def with_model(service: Service, model: str | None, anonymize: bool) -> Service:
    settings = service.settings
    changes = {"model": model or settings.model, "anonymize": anonymize or settings.anonymize}
    return Service(settings.model_copy(update=changes), service.wording, service.recording)


def _take_turn(agent: Agent, service: Service, text: str, json: bool) -> Turn:
    # A bare id has no language, and leaves it as it was.
    language = (
        "zh" if is_chinese(text) else "en" if re.search(r"[A-Za-z] [A-Za-z\d]", text) else None
    )
    if service.settings.lang is None and language:
        service.wording = load_wording(service.settings.model_copy(update={"lang": language}))
    output = sys.stdout

    def show_facts(turn: Turn) -> None:
        # The spinner would take what is meant for a pipe to its own terminal.
        with nullcontext() if output.isatty() else redirect_stdout(output):
            turns.print_facts(turn, service.wording)
        output.flush()

    with showing_progress(service.wording) as progress:
        turn = run(lambda: agent.answer(text, progress, None if json else show_facts))
    if json:
        print(json_module.dumps(turns.as_json(turn, service.wording)))
    else:
        turns.print_turn(turn, service.wording)
    return turn


def ask(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="Your question.")],
    model: ModelOption = None,
    anonymize: AnonymizeOption = False,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Ask about a job in your own words."""
    with started(lang, replay, no_probe, read_only) as base:
        service = with_model(base, model, anonymize)
        turn = _take_turn(Agent(service), service, " ".join(words), json)
        menu = turn.menu
        if menu and (at_terminal() or not replay):
            offer_or_mention(service, [menu.id], Style(json, markdown=False, verbose=False))
        if turn.source == "report" and all(result.failed for result in turn.results):
            raise typer.Exit(1)


def chat(
    model: ModelOption = None,
    anonymize: AnonymizeOption = False,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Talk about your jobs. Type an option's number to run it."""
    with started(lang, replay, no_probe, read_only) as base:
        service = with_model(base, model, anonymize)
        with _line_editing(service):
            _Chat(service, json).run()


class _Chat:
    def __init__(self, service: Service, json: bool):
        self._service = service
        self._json = json
        self._agent = Agent(service)
        self._is_interactive = at_terminal() and not json
        self._menu: ShownMenu | None = None

    def run(self) -> None:
        if self._is_interactive:
            print(self._service.wording.label("chat.welcome"))
        while (line := self._read()) is not None:
            try:
                self._handle(line)
            except BwhyError as error:
                warn(f"bwhy: {self._service.wording(error.text)}")
            except KeyboardInterrupt:
                warn(self._service.wording.label("chat.stopped"))
            except typer.Exit as stop:
                if stop.exit_code != INTERRUPTED:
                    raise
                warn(self._service.wording.label("chat.stopped"))

    def _read(self) -> str | None:
        while True:
            try:
                line = input("\nbwhy> " if self._is_interactive else "").strip()
            except EOFError:
                return None
            except KeyboardInterrupt:
                continue
            if line.lower() in ("exit", "quit", "退出"):
                return None
            if line:
                return line

    def _handle(self, line: str) -> None:
        number, menu = picked_number(line), self._menu
        # A bare number beyond the menu is a job id.
        if number is not None and (not line.isdigit() or (menu and number <= len(menu.actions))):
            self._pick(number)
            return
        # An interrupted turn may have been about another job, so no number may reach this menu.
        self._menu = None
        turn = _take_turn(self._agent, self._service, line, self._json)
        self._menu = turn.menu
        is_same_subject = not any(result.tool == "diagnose_job" for result in turn.results)
        if self._menu is None and menu and is_same_subject:
            self._menu = menu
            if self._is_interactive:
                turns.print_menu(menu, self._service.wording)

    def _pick(self, number: int) -> None:
        if self._menu is None:
            raise BwhyError(say("chat.no_menu"))
        if not self._is_interactive:
            raise BwhyError(say("refusal.no_terminal"))
        outcome = approve.apply_pick(self._service, self._menu.id, number)
        self._menu = None
        if outcome.status == "done":
            self._agent.note_action(outcome.summary)


@contextmanager
def _line_editing(service: Service) -> Iterator[None]:
    if not at_terminal():
        yield
        return
    import readline

    state = StateFolder(service.settings)
    readline.set_history_length(HISTORY_LINES)
    with suppress(BwhyError):
        run(lambda: state.use(lambda folder: readline.read_history_file(folder / "history")))
    try:
        yield
    finally:
        with suppress(BwhyError):
            run(lambda: state.use(lambda folder: readline.write_history_file(folder / "history")))
