"""Checks that a site adds as data. docs/settings.md explains each field."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from bwhy_tools.base.user_files import Search, read_model


class SiteCheck(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    state: Literal["running", "pending", "failed"]
    summary: str
    fix: str
    log: Search | None = None
    command: Search | None = None
    queue: Search | None = None
    host: Search | None = None
    reason: Search | None = None
    exit_code: int | None = None
    idle: bool | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.model_fields_set == {"state", "summary", "fix"}:
            raise ValueError("needs a condition, such as log or command")
        return self


class _CheckFile(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    check: list[SiteCheck] = []


def load_site_checks(paths: Sequence[Path]) -> list[SiteCheck]:
    return [check for path in paths for check in read_model(path, _CheckFile).check]
