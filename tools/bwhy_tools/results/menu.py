"""A menu: numbered options, bound to one user, one cluster, and one run of each job."""

import hashlib
import json
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from bwhy_tools.facts.change import Expected
from bwhy_tools.facts.job import Job
from bwhy_tools.results.actions import Action
from bwhy_tools.results.model import JsonModel

ID_LENGTH = 12


class JobMark(JsonModel):
    """What must still be true of the job when an option is run."""

    id: str
    name: str
    user: str
    state: str
    # Ids are reused, and a requeued job keeps both its id and its submit time.
    submitted_at: datetime | None
    started_at: datetime | None

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(
            id=job.id,
            name=job.name,
            user=job.user,
            state=job.state,
            submitted_at=job.submitted_at,
            started_at=job.started_at,
        )


class Member(JsonModel):
    """One job of an option's list."""

    job: JobMark
    commands: list[list[str]]
    expected: list[Expected | None]


class Menu(JsonModel):
    # 2 has lists, which a reader of 1 would run with no check of their jobs.
    format: Literal[1, 2] = 1
    menu: str = ""
    user: str
    cluster: str | None
    job: JobMark | None  # None for a new submission, and where the options have lists
    cause: str | None  # None when the commands were asked for, and not diagnosed
    summary: str
    actions: list[Action]
    # For each command of each action. An outdated menu has none, and cannot be run.
    expected: list[list[Expected | None]] | None = None
    members: dict[str, list[Member]] = Field(default_factory=dict)  # by an option's number
    created_at: datetime
    expires_at: datetime
    nonce: str

    def sealed(self) -> Self:
        return self.model_copy(update={"menu": fingerprint(self.model_dump(mode="json"))})

    def action(self, number: int) -> Action | None:
        return next((action for action in self.actions if action.number == number), None)


class MenuList(JsonModel):
    menus: list[Menu]
    total: int


def fingerprint(content: dict[str, object]) -> str:
    """A menu's id is the hash of its content, so other commands would be another menu."""
    text = json.dumps({**content, "menu": ""}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]
