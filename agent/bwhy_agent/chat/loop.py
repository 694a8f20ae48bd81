"""The agent: fetch the facts, let the model look further, and check what it says."""

from collections.abc import Callable, Collection
from typing import Any

import anyio
from mcp import Client
from pydantic import ValidationError

from bwhy_agent.chat import final_answer, offers
from bwhy_agent.chat.aliases import Aliases
from bwhy_agent.chat.endpoint import Endpoint, ModelUnavailable, Reply
from bwhy_agent.chat.head_start import Focus, diagnoses_in, fetch_facts, next_focus, skill_for
from bwhy_agent.chat.question import read_question
from bwhy_agent.chat.toolbox import Toolbox
from bwhy_agent.chat.transcript import (
    ToolCall,
    as_data,
    assistant_message,
    estimated_tokens,
    fitted,
    parse_arguments,
    tool_message,
)
from bwhy_agent.chat.turn import Turn
from bwhy_agent.guards import Review, review
from bwhy_agent.guards.form import Form
from bwhy_agent.guards.known import Known
from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import BwhyError, UsageError, first_problem
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.templates import render
from bwhy_tools.base.wording import printable, say
from bwhy_tools.facts.causes import WORKING, Cause
from bwhy_tools.server.app import build_server
from bwhy_tools.service.core import Service

MAX_QUESTION_CHARS = 8000
MAX_CALLS_A_STEP = 8
# A model that takes longer than this must not keep the user from bwhy's own report.
PATIENCE_SECONDS = 2.0


class Agent:
    def __init__(self, service: Service, only_tools: Collection[str] | None = None):
        """With `only_tools`, the model is on its own: no facts first, no skill and no form."""
        self._service = service
        self._settings = service.settings
        self._only_tools = only_tools
        self._endpoint = Endpoint(service.settings)
        self._aliases = Aliases() if service.settings.anonymize else None
        self._turns: list[Turn] = []
        self._focus = Focus()
        self._actions_done: list[str] = []
        self._system = ""

    def note_action(self, summary: str) -> None:
        """Tell the model what came of an option that the user picked."""
        summary = mask_secrets(summary)
        self._actions_done.append(summary)
        if self._turns:
            self._turns[-1].messages[-1]["content"] += "\n\n" + as_data("picked_option", summary)

    async def answer(
        self, text: str, progress: Progress, show_facts: Callable[[Turn], None] | None = None
    ) -> Turn:
        """`show_facts` is called if the model keeps the user waiting."""
        if len(text) > MAX_QUESTION_CHARS:
            raise UsageError(say("error.question_too_long", limit=MAX_QUESTION_CHARS))
        turn = Turn(read_question(mask_secrets(printable(text))))
        if turn.source == "greeting":
            return turn

        async def show_if_slow(show: Callable[[Turn], None]) -> None:
            await anyio.sleep(PATIENCE_SECONDS)
            show(turn)

        async with Client(build_server(self._service, is_for_own_agent=True)) as client:
            toolbox = Toolbox(client, progress, turn.question.mentions_a_loss)
            await toolbox.load(self._only_tools)
            await self._start(turn, toolbox)
            async with anyio.create_task_group() as waiting:
                if show_facts:
                    waiting.start_soon(show_if_slow, show_facts)
                try:
                    await self._converse(turn, toolbox, progress)
                except ModelUnavailable as error:
                    turn.notice, turn.model_failed = error.text, True
                waiting.cancel_scope.cancel()
        await self._settle_menu(turn)
        self._remember(turn)
        return turn

    async def _start(self, turn: Turn, toolbox: Toolbox) -> None:
        """Put the question and its facts first, and write the system prompt."""
        skill = ""
        if self._only_tools is None:
            turn.results = await fetch_facts(turn.question, self._focus, toolbox)
            if name := skill_for(turn.question, turn.results):
                skill = (await toolbox.call("read_skill", name=name)).text
        turn.fetched = len(turn.results)
        earlier = diagnoses_in([result for each in self._turns for result in each.results])
        turn.told = {each["job"]: each["cause"] for each in earlier}
        facts = [as_data(result.tool, result.text) for result in turn.results]
        turn.messages = [{"role": "user", "content": "\n\n".join([*facts, turn.question.text])}]
        instructions = toolbox.instructions
        if self._aliases and not self._endpoint.missing:
            await self._aliases.learn_site(self._service.sources())
            instructions = self._aliases.hide(instructions)
        system = render(
            "system.md.j2",
            instructions=instructions,
            skill=skill,
            has_form=self._only_tools is None,
            cause=turn.diagnosis and turn.diagnosis["cause"],
        )
        # The server has masked the tools' results, but not the site's conventions.
        self._system = mask_secrets(system)

    async def _converse(self, turn: Turn, toolbox: Toolbox, progress: Progress) -> None:
        """An answer gets one repair. If that brings nothing better, the first one stands."""
        turn.notice = say("model.out_of_steps")
        while not self._is_spent(turn, steps_ahead=0):
            reply = await self._ask_model(turn, toolbox, progress)
            calls = [] if reply.was_cut else reply.calls[:MAX_CALLS_A_STEP]
            turn.messages.append(assistant_message(reply.text, calls, reply.thoughts))
            closing = [call for call in calls if call.name == final_answer.TOOL]
            await self._run(turn, toolbox, [call for call in calls if call not in closing])
            if calls and not closing:
                continue
            repair = self._take_answer(turn, reply, closing)
            if repair is None or turn.repairs or self._only_tools is not None:
                break
            turn.repairs += 1
            messages = [tool_message(call, repair) for call in closing]
            turn.messages += messages or [{"role": "user", "content": repair}]
        if turn.review:
            turn.notice = None

    def _is_spent(self, turn: Turn, steps_ahead: int) -> bool:
        is_out_of_steps = len(turn.replies) + steps_ahead >= self._settings.max_steps
        return is_out_of_steps or turn.tokens >= self._settings.max_turn_tokens

    async def _run(self, turn: Turn, toolbox: Toolbox, calls: list[ToolCall]) -> None:
        results = await gather(toolbox.call_for_model(call) for call in calls)
        turn.results += results
        for call, result in zip(calls, results, strict=True):
            turn.messages.append(tool_message(call, as_data(result.tool, result.text)))

    async def _ask_model(self, turn: Turn, toolbox: Toolbox, progress: Progress) -> Reply:
        tools, schema = toolbox.schemas, None
        if self._only_tools is None:
            tools = [
                final_answer.AS_A_TOOL,
                *([] if self._is_spent(turn, steps_ahead=1) else tools),
            ]
        # A model that calls no tool may have none. Most servers can still hold it to the form.
        if turn.repairs and not any(reply.calls for reply in turn.replies):
            tools, schema = [], final_answer.SCHEMA
        room = self._settings.context_tokens - estimated_tokens([self._system, tools])
        messages = fitted([earlier.messages for earlier in self._turns], turn.messages, room)
        if aliases := self._aliases:
            aliases.learn_result([result.data for result in turn.results])
            messages = [aliases.hide_message(message) for message in messages]
        messages.insert(0, {"role": "system", "content": self._system})
        reply = await self._endpoint.complete(messages, tools, progress, schema)
        if aliases:
            calls = [
                call._replace(arguments=aliases.restore(call.arguments)) for call in reply.calls
            ]
            reply = reply._replace(text=aliases.restore(reply.text), calls=calls)
        turn.replies.append(reply)
        return reply

    def _take_answer(self, turn: Turn, reply: Reply, closing: list[ToolCall]) -> str | None:
        """Keep the answer in the turn, and return what the model should mend."""
        filled = (
            parse_arguments(closing[0].arguments) if closing else final_answer.object_in(reply.text)
        )
        is_prose = not closing and filled is None and not reply.text.startswith(("{", "```json"))
        if reply.was_cut or not (closing or printable(reply.text)):
            turn.notice = say("model.cut_off")
            return render("repair.md.j2", malformed="It was empty or cut off.", review=None)
        if is_prose:
            turn.review = turn.review or self._reviewed(turn, Form(text=reply.text))
            return render("repair.md.j2", malformed="It was not in the form.", review=None)
        try:
            answer = Form.model_validate(filled)
        except ValidationError as error:
            turn.notice = say("model.failed_checks")
            if not turn.review and (text := _text_of(filled)):
                turn.review = self._reviewed(turn, Form(text=text))
            return render("repair.md.j2", malformed=first_problem(error), review=None)
        found = self._reviewed(turn, answer)
        if found.is_proven or not turn.review:
            turn.review, turn.is_in_form = found, True
        return None if found.is_clean else render("repair.md.j2", malformed=None, review=found)

    def _reviewed(self, turn: Turn, answer: Form) -> Review:
        turns, wording = [*self._turns, turn], self._service.wording
        known = Known(
            results=[result for each in turns for result in each.results],
            questions=[each.question.text for each in turns],
            actions_done=self._actions_done,
            teaching=self._system,
        )
        menu = turn.menu or offers.menu_among(turn.results)
        offered = {
            " ".join(argv): wording(say("chat.option", number=action.number))
            for action in (menu.actions if menu else ())
            for argv in action.commands
        }
        return review(answer, known, turn.diagnosis, offered, wording)

    async def _settle_menu(self, turn: Turn) -> None:
        found, diagnosis = turn.review, turn.diagnosis
        denies_a_fault = found and found.form.cause in (*WORKING, Cause.UNDETERMINED)
        if found and diagnosis and found.overrules and denies_a_fault:
            await offers.withdraw_losses(self._service, diagnosis)
        turn.menu = offers.menu_among(turn.results if found else turn.facts)
        if turn.question.asks_for and (job_id := turn.job_asked_for):
            try:
                turn.menu = await offers.with_option(
                    self._service, turn.menu, job_id, turn.question.asks_for
                )
            except BwhyError as error:
                turn.refusal = error.text
        # Its text may name an option, whose number has changed since.
        turn.review = found and self._reviewed(turn, found.form)

    def _remember(self, turn: Turn) -> None:
        """Keep the facts and what the user really saw. A rejected answer must not come back."""
        facts = [as_data(result.tool, result.text) for result in turn.results]
        said = f"{turn.review.text} {turn.review.fix}" if turn.review else "(The report was shown.)"
        turn.messages = [
            {"role": "user", "content": "\n\n".join([*facts, turn.question.text])},
            {"role": "assistant", "content": said.strip()},
        ]
        self._turns.append(turn)
        self._focus = next_focus(self._focus, turn.results)


def _text_of(filled: dict[str, Any] | None) -> str:
    text = (filled or {}).get("text")
    return printable(text) if isinstance(text, str) else ""
