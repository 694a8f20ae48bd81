"""The form in which a model gives its answer."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from bwhy_tools.base.wording import printable
from bwhy_tools.facts.causes import Cause

MAX_QUOTES = 6
_Words = Annotated[str, BeforeValidator(lambda x: printable(x) if isinstance(x, str) else x)]
_CauseOrNone = Annotated[Cause | None, BeforeValidator(lambda x: None if x in ("", "none") else x)]


class Form(BaseModel):
    text: _Words = Field(min_length=1)
    quotes: list[_Words] = []
    cause: _CauseOrNone = None  # None: the question was about no job's cause
    stance: Literal["agrees", "refines", "overrules"] = "agrees"
    fix: _Words | None = None
