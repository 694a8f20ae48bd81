"""Who is asking a shared server, and what a person has picked."""

from typing import Literal, NamedTuple

Role = Literal["user", "operator"]


class Caller(NamedTuple):
    name: str
    role: Role


class Pick(NamedTuple):
    """A person's answer. It is made only where one is read: at a terminal, or by elicitation."""

    number: int
    via: Literal["terminal", "elicitation"]
