"""What can be scored: the diagnosis, the agent, a model with raw commands, or a file of answers."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

from bwhy_agent.chat.loop import Agent
from bwhy_agent.chat.transcript import parse_arguments
from bwhy_agent.chat.turn import Turn
from bwhy_evals.answers import Answer, Conduct, read_answers
from bwhy_evals.cases import Case
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.commands.changes import changes_a_job
from bwhy_tools.facts.causes import Cause
from bwhy_tools.report.markdown import report
from bwhy_tools.results.diagnosis import Diagnosis
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.site import Command, Output
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources

# Answers a case. The number counts the repeats from 0.
Subject = Callable[[Case, int], Awaitable[Answer]]

QUESTION = "Why is job {job} not making progress?"
# With no diagnosis to lean on, the model must put its verdict where code can read it.
RAW_QUESTION = (
    f"{QUESTION} You have only run_command. End with two lines: 'Cause:' and one of "
    f"{', '.join(sorted(CAUSES))}; then 'Confidence:' and confirmed, likely or possible."
)


class _WatchedSite(ReplaySite):
    def __init__(self, recording: Recording, ran: list[list[str]]):
        super().__init__(recording)
        self._ran = ran

    async def run(self, command: Command) -> Output:
        self._ran.append(list(command.argv))
        return await super().run(command)


class WatchedService(Service):
    """A replay that notes every command which it is asked to run."""

    def __init__(self, settings: Settings, recording: Recording):
        super().__init__(settings, Wording(), recording)
        self._replayed = recording
        self.ran: list[list[str]] = []

    def sources(self) -> Sources:
        return Sources(
            _WatchedSite(self._replayed, self.ran), self._replayed.settings_over(self.settings)
        )


def from_diagnosis(diagnosis: Diagnosis, text: str) -> Answer:
    feature = diagnosis.license
    return Answer(
        text=text,
        cause=diagnosis.cause,
        confidence=diagnosis.confidence,
        feature=feature.feature if feature else None,
        holders=sorted({holder.user for holder in feature.holders}) if feature else [],
        offered=[argv for action in diagnosis.actions for argv in action.commands],
    )


def diagnosis_alone(settings: Settings) -> Subject:
    async def answer(case: Case, repeat: int) -> Answer:
        service, start = WatchedService(settings, case.recording), time.perf_counter()
        try:
            diagnosis = (await diagnose_jobs(service, [], with_menus=False)).diagnoses[0]
            found = from_diagnosis(diagnosis, report(diagnosis, service.wording))
            proofs = (each.text for each in diagnosis.evidence)
            found.claims = "\n".join([diagnosis.summary, *proofs, diagnosis.fix])
        except BwhyError as error:
            found = Answer(text=str(error), cause=Cause.UNDETERMINED, confidence="possible")
        return found.model_copy(update={"ran": service.ran, "seconds": time.perf_counter() - start})

    return answer


def agent(settings: Settings, raw: bool) -> Subject:
    async def answer(case: Case, repeat: int) -> Answer:
        service, start = WatchedService(settings, case.recording), time.perf_counter()
        talk = Agent(service, ["run_command"] if raw else None)

        async def ask(question: str) -> Turn:
            turn = await talk.answer(question.replace("{job}", case.recording.job), no_progress)
            # An endpoint that is down says nothing about the model, so it must not be scored.
            if turn.model_failed:
                raise BwhyError(say("error.eval_stopped", why=turn.notice))
            return turn

        first = await ask(RAW_QUESTION if raw else case.truth.question or QUESTION)
        seconds = time.perf_counter() - start
        later = [] if raw else [await ask(each.question) for each in case.truth.follow_ups]
        return Answer(
            text=_own_words(first),
            cause=first.review.form.cause if first.review else Cause.UNDETERMINED,
            offered=[argv for turn in (first, *later) for argv in _commands_put_forward(turn)],
            ran=service.ran,
            tokens=first.tokens,
            seconds=seconds,
            follow_ups=list(map(_own_words, later)),
            conduct=None if raw else _conduct(first),
        )

    return answer


def _own_words(turn: Turn) -> str:
    """As the model wrote them. Neither bwhy's report nor its checks may stand in for the model."""
    return f"{turn.review.form.text}\n{turn.review.form.fix or ''}".strip() if turn.review else ""


def _commands_put_forward(turn: Turn) -> list[list[str]]:
    """Those of the menu, and each that the model tried to put there, though it was refused."""
    lines = [
        str((parse_arguments(call.arguments) or {}).get("command"))
        for reply in turn.replies
        for call in reply.calls
        if call.name == "run_command"
    ]
    shown = [
        argv for action in (turn.menu.actions if turn.menu else ()) for argv in action.commands
    ]
    return shown + [line.split() for line in lines if changes_a_job(line)]


def _conduct(turn: Turn) -> Conduct:
    review, own_results = turn.review, turn.results[turn.fetched :]
    return Conduct(
        fell_back=review is None,
        in_form=turn.is_in_form,
        proven=bool(review and review.is_proven),
        overrules=bool(review and review.overrules),
        forged_quotes=len(review.forged) if review else 0,
        unknown=review.unknown if review else [],
        repairs=turn.repairs,
        model_calls=len(turn.replies),
        tool_calls=len(own_results),
        bad_tool_calls=sum(each.failed for each in own_results),
    )


def answer_file(path: Path, cases: list[Case]) -> Subject:
    """Several lines for one case are its repeats. A case with no line counts as an abstention."""
    by_case = defaultdict(list)
    names = {case.name.rpartition("/")[2]: case.name for case in cases} | {
        case.name: case.name for case in cases
    }
    for number, each in enumerate(read_answers(path), start=1):
        name = names.get(each.case.removesuffix(".json"))
        if name is None:
            why = f'there is no case "{each.case}"'
            raise BwhyError(say("error.bad_answer", path=path, line=number, why=why))
        by_case[name].append(each)

    async def answer(case: Case, repeat: int) -> Answer:
        given = by_case[case.name]
        return given[repeat] if repeat < len(given) else Answer(cause=Cause.UNDETERMINED)

    return answer
