"""Who is asking a shared server."""

from typing import Literal, NamedTuple

Role = Literal["user", "operator"]


class Caller(NamedTuple):
    name: str
    role: Role
