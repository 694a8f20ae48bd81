"""What a site offers: its readiness, its skills and its tokens."""

from datetime import datetime
from typing import Literal

from bwhy_tools.facts.caller import Role
from bwhy_tools.results.model import JsonModel

Readiness = Literal["ok", "warning", "missing"]


class CheckItem(JsonModel):
    name: str
    status: Readiness
    detail: str


class SkillInfo(JsonModel):
    name: str
    description: str
    origin: str


class SkillText(JsonModel):
    name: str
    text: str
    files: list[str]


class TokenInfo(JsonModel):
    format: Literal[1] = 1
    id: str
    user: str
    role: Role
    created_at: datetime
