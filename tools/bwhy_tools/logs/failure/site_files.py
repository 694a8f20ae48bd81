"""The form of the files in the setting `failure_kinds`: a site's kinds, tools and waivers."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from bwhy_tools.licenses.messages import Message
from bwhy_tools.logs.failure.kinds import FailureKind
from bwhy_tools.logs.failure.patterns import checked

_Patterns = Annotated[tuple[str, ...], AfterValidator(checked)]
# A shorter word would be found in any log.
_Words = tuple[Annotated[str, Field(min_length=3, pattern=r"^[^\n]+$")], ...]


class OwnKind(FailureKind):
    """A site has called it a failure, and says so itself if it is often survived."""

    patterns: _Patterns = ()

    @property
    def is_often_incidental(self) -> bool:
        return False

    @property
    def is_beyond_repair(self) -> bool:
        return True


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class _OwnTool(_Table):
    id: str
    like: str | None = None
    announces: _Words = ()
    signs: _Words = ()
    count: _Patterns = ()
    survived: _Patterns = ()
    closing: _Patterns = ()
    heading: _Patterns = ()
    fatal: _Patterns = ()
    error: _Patterns = ()
    passed: _Patterns = ()
    clean: _Patterns = ()
    harmless: _Patterns = ()
    license: tuple[Message, ...] = ()
    needs_a_sign: bool = False
    begins_at_a_sign: bool = False
    simulates: bool = False
    wraps: bool = False
    reports_at_length: bool = False

    @field_validator("count")
    @classmethod
    def _has_a_figure(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if not all("(?P<errors>" in pattern for pattern in patterns):
            raise ValueError(r"needs a group for the figure, as in '(?P<errors>\d+) errors'")
        return patterns

    @model_validator(mode="after")
    def _can_be_known(self) -> Self:
        if not (self.announces or self.signs):
            raise ValueError("needs `announces` or `signs`, by which its logs are known")
        return self


class Waiver(_Table):
    id: Annotated[str, Field(min_length=1)]
    tool: str | None = None
    why: str = ""


class SiteFile(_Table):
    kind: list[OwnKind] = []
    tool: list[_OwnTool] = []
    waive: list[Waiver] = []
