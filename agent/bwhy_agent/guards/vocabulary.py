"""The words by which figures and claims are recognised, from vocabulary.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from pydantic import BaseModel

from bwhy_agent.guards.quantities import Dimension

_MATCHES_NOTHING = "(?!)"


class Meaning(BaseModel, extra="forbid"):
    before: str = _MATCHES_NOTHING
    after: str = _MATCHES_NOTHING
    fields: list[str] = []


class Claim(BaseModel, extra="forbid"):
    says: list[str]
    unless: str = _MATCHES_NOTHING
    shown_by: str = _MATCHES_NOTHING
    needs: str | None = None

    def search(self, text: str) -> re.Match[str] | None:
        return re.search("|".join(self.says), text, re.I | re.A)


class Vocabulary(BaseModel):
    meanings: dict[Dimension, dict[str, Meaning]]
    claims: dict[str, Claim]


@cache
def vocabulary() -> Vocabulary:
    text = files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8")
    return Vocabulary.model_validate(tomllib.loads(text))
