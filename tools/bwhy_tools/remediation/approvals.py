"""From a proposal to its result. Nothing else in bwhy runs a command that changes a job."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Literal

import anyio

from bwhy_tools.base.concurrency import or_else
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, Wording, command_line, first_few, say
from bwhy_tools.collect.process_tree import PREFIX
from bwhy_tools.facts.caller import Pick
from bwhy_tools.facts.change import Step
from bwhy_tools.facts.job import Job
from bwhy_tools.remediation.actions import action_kind
from bwhy_tools.remediation.audit import AuditLog
from bwhy_tools.remediation.deeper import LOOK_DEEPER
from bwhy_tools.remediation.execute import Execution, Executor
from bwhy_tools.remediation.execute_set import SetExecutor
from bwhy_tools.remediation.left_held import hold_mark
from bwhy_tools.remediation.options import Listed, Option, as_actions
from bwhy_tools.remediation.recheck import recheck
from bwhy_tools.remediation.store import MenuStore
from bwhy_tools.results.actions import (
    Action,
    AuditEntry,
    AuditEvent,
    CommandRun,
    Outcome,
    OutcomeStatus,
)
from bwhy_tools.results.diagnosis import Diagnosis, PickOutcome
from bwhy_tools.results.lookups import JobInfo
from bwhy_tools.results.menu import JobMark, Member, Menu
from bwhy_tools.sources.cache import Sources

LookDeeper = Callable[[str, Progress], Awaitable[Diagnosis]]


class Approvals:
    def __init__(
        self,
        sources: Sources,
        wording: Wording,
        store: MenuStore,
        log: AuditLog | None,
        fresh_sources: Callable[[str], Sources],
        look_deeper: LookDeeper | None,
    ):
        """With no log this is a replay, in which an option is shown and never run."""
        self._sources = sources
        self._wording = wording
        self._store = store
        self._log = log
        self._fresh_sources = fresh_sources
        self._look_deeper = look_deeper
        self.outcome: Outcome | None = None

    async def propose(
        self, job: Job | None, cause: str | None, summary: str, options: Sequence[Option]
    ) -> Menu:
        actions = as_actions(options, self._wording)
        now = self._sources.site.now()
        members = {
            str(action.number): list(map(_member, option.listed))
            for action, option in zip(actions, options, strict=True)
            if option.listed
        }
        menu = Menu(
            format=2 if members or (job is None and cause) else 1,
            members=members,
            user=self._sources.site.user,
            cluster=await self._place_of(job),
            job=JobMark.of(job) if job else None,
            cause=cause,
            summary=summary,
            actions=actions,
            expected=[[step.expected for step in option.steps] for option in options],
            created_at=now,
            expires_at=now + timedelta(seconds=self._sources.settings.menu_lifetime),
            nonce=secrets.token_hex(8),
        ).sealed()
        commands = [argv for action in actions for argv in action.commands]
        await self._record("proposed", menu, commands=commands, detail=summary)
        await self._store.save(menu)
        return menu

    async def _place_of(self, job: Job | None) -> str | None:
        """Name the cluster in which the job's id means this job. For a process that is its host."""
        if job and job.id.startswith(PREFIX):
            return self._sources.site.host
        cluster = await or_else(self._sources.scheduler_of(job.id if job else None).cluster(), None)
        return cluster.name if cluster else None

    async def without_losses(self, menu_id: str) -> Menu | None:
        """Put in a menu's place one without the options that lose work. None: it is gone."""
        try:
            old = await self.peek(menu_id)
            kept = [each for each in old.actions if not action_kind(each.kind).loses_work]
            if kept == old.actions:
                return old
            await self._store.claim(old.menu)
            places = list(enumerate(kept, start=1))
            changes = {
                "actions": [each.model_copy(update={"number": new}) for new, each in places],
                "expected": old.expected and [old.expected[each.number - 1] for each in kept],
                "members": {
                    str(new): old.members[str(each.number)] for new, each in places if each.jobs
                },
            }
            menu = old.model_copy(update=changes).sealed()
            commands = [argv for action in kept for argv in action.commands]
            await self._record("proposed", menu, commands=commands, detail=menu.summary)
            await self._store.save(menu)
        except BwhyError:
            return None
        return menu

    async def pending(self) -> list[Menu]:
        menus = [menu for menu in await self._store.unused() if not self._objection(menu, None)]
        return sorted(menus, key=lambda menu: menu.created_at)

    async def peek(self, menu_id: str, number: int | None = None) -> Menu:
        """Read a menu that can still be answered, and leave no trace. Raises `BwhyError`."""
        menu = await self._store.load(menu_id.strip())
        if objection := self._objection(menu, number):
            raise BwhyError(objection)
        return menu

    async def open(self, menu_id: str, number: int | None = None) -> Menu:
        """Like `peek`, and a refusal is put on record."""
        try:
            return await self.peek(menu_id, number)
        except BwhyError as error:
            await self.note_refusal(error.text, menu=menu_id[:100], number=number)
            raise

    async def note_refusal(self, why: Text, **details: object) -> None:
        # A log that cannot be written must not hide the refusal itself.
        with suppress(BwhyError):
            await self._record("refused", None, detail=self._wording(why), **details)

    async def leave(self, menu: Menu, why: Literal["declined", "needs-approval"]) -> Outcome:
        """Note that no person picked anything. The menu stays open."""
        needs_operator = why == "needs-approval" and self._sources.access.caller
        key = "outcome.needs-operator" if needs_operator else f"outcome.{why}"
        text = self._wording(say(key, menu=menu.menu))
        with suppress(BwhyError):
            await self._record("declined" if why == "declined" else "refused", menu, detail=text)
        return Outcome.of_nothing(menu.menu, None, why, text)

    async def apply(self, menu_id: str, pick: Pick, progress: Progress) -> Outcome:
        """Once a command may have run, `outcome` tells of it, also if this call is cancelled."""
        menu = await self.open(menu_id, pick.number)
        action = menu.action(pick.number)
        assert action is not None
        answer = {"number": pick.number, "via": pick.via}
        try:
            await self._store.claim(menu.menu)
            await self._record("approved", menu, commands=action.commands, **answer)
            if not action.commands or self._log is None:
                return await self._show(menu, action)
            await progress(say("progress.recheck"))
            # No cached answer may vouch for an action, and the logs are those of the menu's user.
            sources = self._fresh_sources(menu.user)
            job = await recheck(sources, menu, action, progress)
        except BwhyError as error:
            why = say("refusal.nothing_run", why=error.text)
            await self.note_refusal(why, menu=menu.menu, job=_job_id(menu), **answer)
            raise BwhyError(why) from error
        if job and action.kind == LOOK_DEEPER:
            return await self._looked_deeper(menu, action, job, progress)
        if action.jobs:
            return await self._execute_set(sources, menu, action, progress)
        return await self._execute(menu, action, job, progress)

    async def _show(self, menu: Menu, action: Action) -> Outcome:
        if action.commands:
            lines = first_few([command_line(argv) for argv in action.commands], 6)
            text = self._wording(say("outcome.replay", commands=lines))
        elif action.manifest:
            text = f"{self._wording.label('outcome.manifest')}\n{action.manifest}"
        elif action.message:
            text = f"{self._wording.label('outcome.message')}\n{action.message}"
        else:
            text = self._wording.label("outcome.left")
        await self._record("result", menu, number=action.number, detail=text)
        return Outcome.of_nothing(menu.menu, action.number, "shown", text)

    async def _looked_deeper(
        self, menu: Menu, action: Action, job: Job, progress: Progress
    ) -> Outcome:
        if self._look_deeper is None:
            raise BwhyError(say("error.no_deeper_look"))
        about = {"number": action.number, "commands": action.commands}
        await self._record("intent", menu, **about)
        self.outcome = self._of_a_look(menu, action, "unverified", say("outcome.look_cut_short"))
        diagnosis = await self._look_deeper(job.id, progress)
        with suppress(BwhyError):
            await self._record("result", menu, detail=diagnosis.summary, **about)
        self.outcome = self._of_a_look(menu, action, "done", say("outcome.looked"))
        return PickOutcome(**dict(self.outcome), diagnosis=diagnosis)

    def _of_a_look(self, menu: Menu, action: Action, status: OutcomeStatus, text: Text) -> Outcome:
        return Outcome.of_nothing(menu.menu, action.number, status, self._wording(text))

    async def _execute(
        self, menu: Menu, action: Action, job: Job | None, progress: Progress
    ) -> Outcome:
        assert menu.expected is not None
        steps = list(map(Step, action.commands, menu.expected[action.number - 1]))

        async def note(argv: list[str], step: CommandRun | None) -> None:
            about: dict[str, object] = {"number": action.number, "commands": [argv]}
            about |= hold_mark(job, steps, argv, step)
            if step is None:
                # If this fails, the command is not run.
                await self._record("intent", menu, **about)
                return
            with suppress(BwhyError), anyio.CancelScope(shield=True):
                await self._record(
                    "result", menu, exit=step.exit, detail=step.output[-500:], **about
                )

        executor = Executor(self._sources, job, action.kind, note, progress)
        try:
            execution = await executor.run(steps)
        except anyio.get_cancelled_exc_class():
            self.outcome = await self._concluded(menu, action, executor.so_far())
            raise
        self.outcome = await self._concluded(menu, action, execution)
        return self.outcome

    async def _execute_set(
        self, sources: Sources, menu: Menu, action: Action, progress: Progress
    ) -> Outcome:
        async def record(event: AuditEvent, detail: Text | str = "", **details: object) -> None:
            text = detail if isinstance(detail, str) else self._wording(detail)
            await self._record(event, menu, number=action.number, detail=text, **details)

        executor = SetExecutor(sources, menu, action.kind, record)
        try:
            await executor.run(menu.members[str(action.number)], progress)
        finally:
            self.outcome = executor.outcome(action, self._wording)
            with suppress(BwhyError), anyio.CancelScope(shield=True):
                await record("result", self.outcome.summary)
        return self.outcome

    async def _concluded(self, menu: Menu, action: Action, execution: Execution) -> Outcome:
        text = self._wording(execution.text)
        with suppress(BwhyError), anyio.CancelScope(shield=True):
            await self._record("result", menu, number=action.number, detail=text)
        return Outcome(
            menu=menu.menu,
            number=action.number,
            status=execution.status,
            summary=text,
            steps=execution.runs,
            job=JobInfo.of(execution.job) if execution.job else None,
            left_held=[menu.job.id] if menu.job and execution.release else [],
            release=[execution.release] if execution.release else [],
        )

    def _objection(self, menu: Menu, number: int | None) -> Text | None:
        if self._sources.settings.read_only:
            return say("refusal.read_only")
        if menu.user != self._sources.site.user and not self._sources.access.is_operator:
            return say("refusal.foreign_menu", menu=menu.menu)
        if self._sources.site.now() >= menu.expires_at:
            return say("refusal.expired_menu", menu=menu.menu)
        if number is None:
            return None
        action = menu.action(number)
        if action is None:
            return say("refusal.no_such_option", number=number, last=len(menu.actions))
        if action.commands and menu.expected is None:
            return say("refusal.outdated_menu", menu=menu.menu)
        return None

    async def _record(self, event: AuditEvent, about: Menu | None, **details: object) -> None:
        if self._log is None:
            return
        site = self._sources.site
        entry: dict[str, object] = {"at": site.now(), "event": event, "user": site.user}
        if about:
            entry |= {"menu": about.menu, "job": _job_id(about)}
        entry |= details
        job = about and event in ("intent", "result") and _mark_of(about, entry["job"])
        if job and job.user != site.user:
            entry |= {"owner": job.user, "job_name": job.name}
        await self._log.append(AuditEntry.model_validate(entry))


def _mark_of(menu: Menu, job_id: object) -> JobMark | None:
    listed = (member.job for members in menu.members.values() for member in members)
    return menu.job or next((job for job in listed if job.id == job_id), None)


def _member(listed: Listed) -> Member:
    commands, expected = zip(*listed.steps, strict=True)
    return Member(job=JobMark.of(listed.job), commands=list(commands), expected=list(expected))


def _job_id(menu: Menu) -> str | None:
    return menu.job.id if menu.job else None
