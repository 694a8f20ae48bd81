"""What a job asks of its hosts, in terms that any scheduler shares."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple

MAX_SELECTION_CHARS = 4000


class Term(NamedTuple):
    """A feature that a host must have, or a comparison of one of its figures."""

    text: str
    name: str | None = None  # None: it was not understood
    operator: str | None = None
    value: float | str | None = None  # memory is in MB


class Joined(NamedTuple):
    operator: str  # and, or, not
    parts: "tuple[Term | Joined, ...]"


Selection = Term | Joined


class Per(Enum):
    """What an amount of memory is asked for."""

    HOST = auto()
    JOB = auto()
    TASK = auto()
    CPU = auto()  # like TASK, but a change makes it one for each host
    UNSAID = auto()  # HOST or TASK, by a setting of the site that was not read


class Request(NamedTuple):
    text: str | None = None  # with what its queue and its application add
    selection: Selection | None = None
    selected_mem_mb: float | None = None  # what a host must have, without reserving it
    mem_mb: float | None = None
    mem_per: Per = Per.HOST
    tasks_per_host: int | None = None
    least_hosts: int = 1
    most_hosts: int | None = None
    # It may spread over more hosts than `least_hosts`, or may not. The scheduler does not show.
    is_spread_unsaid: bool = False
    devices: Mapping[str, int] = MappingProxyType({})  # on each host, such as gpu or gpu:a100
    devices_in_all: Mapping[str, int] = MappingProxyType({})
    unclear: str | None = None  # a part that decides where it can run, and was not understood

    def total_memory(self, slots: int) -> float | None:
        """Give the amount that the job's measured use is compared with."""
        is_for_each = self.mem_per in (Per.TASK, Per.CPU)
        return self.mem_mb * slots if self.mem_mb and is_for_each else self.mem_mb

    def with_memory(self, total_mb: float, slots: int) -> "Request":
        if self.mem_per is Per.TASK:
            return self._replace(mem_mb=total_mb / slots)
        per = Per.HOST if self.mem_per is Per.CPU else self.mem_per
        return self._replace(mem_mb=total_mb, mem_per=per)


def all_of(*selections: Selection | None) -> Selection | None:
    parts = tuple(each for each in selections if each)
    return Joined("and", parts) if len(parts) > 1 else next(iter(parts), None)


def terms_of(selection: Selection | None) -> Iterator[Term]:
    if isinstance(selection, Term):
        yield selection
    elif selection:
        for part in selection.parts:
            yield from terms_of(part)


def read_selection(
    text: str, term: re.Pattern[str], read_term: Callable[[re.Match[str]], Term]
) -> Selection:
    """Read terms that are joined by &, | and !. Python's parser finds their structure."""
    terms: dict[str, Term] = {}

    def named(match: re.Match[str]) -> str:
        name = f"term{len(terms)}"
        terms[name] = read_term(match)
        return f" {name} "

    if len(text) > MAX_SELECTION_CHARS:
        return Term(text)
    skeleton = term.sub(named, text)
    for sign, word in ((r"&+|,", " and "), (r"\|+", " or "), ("!", " not ")):
        skeleton = re.sub(sign, word, skeleton)
    try:
        return _as_selection(ast.parse(skeleton.strip(), mode="eval").body, terms)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Term(text)


def _as_selection(node: ast.expr, terms: Mapping[str, Term]) -> Selection:
    match node:
        case ast.Name(id=name) if name in terms:
            return terms[name]
        case ast.BoolOp(op=operator, values=parts):
            word = "and" if isinstance(operator, ast.And) else "or"
            return Joined(word, tuple(_as_selection(part, terms) for part in parts))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return Joined("not", (_as_selection(part, terms),))
    raise ValueError
