"""The types of the tools' arguments. Each states its limit, so that no call can stall the rest."""

from typing import Annotated

from pydantic import Field

MAX_NAME_CHARS = 1000
MAX_TEXT_CHARS = 20_000
MAX_NUMBER = 10**10
MAX_WORDS = 10_000
# 5,000 ids with an index each fit in one string.
MAX_LIST_CHARS = 100_000

# Of a user, host, queue, feature, menu or skill.
Name = Annotated[str, Field(max_length=MAX_NAME_CHARS)]
# A command line, a query or a question.
LongText = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]
Number = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
Count = Annotated[int, Field(ge=1, le=MAX_NUMBER)]

# Models send ids as numbers as often as they send them as strings.
JobId = Annotated[
    Name | Number, Field(description="4711, 4711[3], 4711_3, pid/N, vcjob/NS/NAME, gang/NS/NAME")
]

_JobsOrPath = Annotated[str, Field(max_length=MAX_LIST_CHARS)] | Number
# Without `fail_fast`, each bad item would get its own lines in the error.
JobsOrPaths = (
    Annotated[list[_JobsOrPath], Field(max_length=MAX_WORDS, fail_fast=True)] | _JobsOrPath
)
