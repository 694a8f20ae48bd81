"""Which hosts a job may use, by name and by kind. Wherever None is an answer, it means unknown."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from bwhy_tools.facts.host import Host, Layout, same_host
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.request import Selection, Term, terms_of

_COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SURELY_SPARE = 0.9
_EVERY_HOST = ("all", "others")


def names_a_group(names: Iterable[str], hosts: Iterable[Host]) -> bool:
    known = {host.name for host in hosts} | {*_EVERY_HOST, "none"}
    return any(name.removeprefix("~") not in known for name in names)


def members(names: Sequence[str] | None, layout: Layout) -> set[str] | None:
    """Expand a list of hosts, groups and exceptions such as `~big1`."""
    everyone = {host.name for host in layout.hosts}

    def expand(words: Sequence[str], within: tuple[str, ...]) -> set[str] | None:
        included: set[str] = set()
        excluded: set[str] = set()
        for word in words:
            name = word.removeprefix("~").removesuffix("/")
            found: set[str] | None
            if name in _EVERY_HOST or name == "none":
                found = set() if name == "none" else everyone
            elif layout.groups and name in layout.groups and name not in within:
                found = expand(layout.groups[name], (*within, name))
            else:
                found = {name} if name in everyone else _by_other_spelling(name, everyone)
            if found is None:
                return None
            (excluded if word.startswith("~") else included).update(found)
        only_exceptions = all(word.startswith("~") for word in words)
        return (everyone if only_exceptions and words else included) - excluded

    return everyone if names is None else expand(names, ())


def _by_other_spelling(name: str, everyone: set[str]) -> set[str] | None:
    return {each for each in everyone if same_host(each, name)} or None


def unlisted_features(job: Job, hosts: Iterable[Host]) -> list[str]:
    """List the features asked for that no host lists. A program may report such a one."""
    listed = {name for host in hosts for name in host.features or ()}
    terms = terms_of(job.request.selection)
    return [
        term.name for term in terms if term.name and not term.operator and term.name not in listed
    ]


class Selector:
    """Tells whether a host, once it is idle, is of the kind that a job asks for."""

    def __init__(self, job: Job, layout: Layout):
        self._job = job
        self._static = {name for host in layout.hosts for name in host.features or ()}
        self._static |= layout.kinds.static_features if layout.kinds else set()
        self._asked = {term.name for term in terms_of(job.request.selection)}
        home = [host for host in layout.hosts if same_host(host.name, job.submit_host or "-")]
        self._local = home or [host for host in layout.hosts if host.type]

    def suits(self, host: Host) -> bool | None:
        if not host.only_for <= self._asked:
            return False
        selection = self._job.request.selection
        met = self._meets(selection, host) if selection else True
        return True if met is None and host.name in self._job.hosts else met

    def _meets(self, selection: Selection, host: Host) -> bool | None:
        if isinstance(selection, Term):
            return self._meets_term(selection, host)
        answers = [self._meets(part, host) for part in selection.parts]
        if selection.operator == "not":
            return None if answers[0] is None else not answers[0]
        decisive = selection.operator == "or"
        if decisive in answers:
            return decisive
        return None if None in answers else not decisive

    def _meets_term(self, term: Term, host: Host) -> bool | None:
        if term.name is None:
            return None
        if term.operator is None:
            is_known = host.features is not None and term.name in self._static
            return term.name in (host.features or ()) if is_known else None
        if term.name == "mem":
            is_a_least = term.operator in (">", ">=") and isinstance(term.value, float)
            return has_memory(host, float(term.value or 0)) if is_a_least else None
        if term.value == "any":
            return term.operator == "=="
        figure, wanted = _figure(host, term.name), term.value
        if wanted == "local":
            values = {_figure(each, term.name) for each in self._local}
            if len(values) > 1:
                return None
            # With one kind of host, or none that is known, no host is ruled out.
            return term.operator == "==" if figure is None else self._compare(term, figure, *values)
        return self._compare(term, figure, wanted)

    def _compare(self, term: Term, figure: object, wanted: object = None) -> bool | None:
        if figure is None or type(figure) is not type(wanted) or term.operator is None:
            return None
        if term.name == "hname" and term.operator in ("==", "!="):
            return same_host(str(figure), str(wanted)) == (term.operator == "==")
        return _COMPARISONS[term.operator](figure, wanted)


def _figure(host: Host, name: str) -> str | float | None:
    words = {"hname": host.name, "type": host.type, "model": host.model}
    amount = {"ncpus": host.cores, "maxmem": host.total_mem_mb}.get(name)
    return words.get(name) if amount is None else float(amount)


def memory_bounds(host: Host) -> tuple[float, float]:
    """Tell how much a job could have there, at worst and at best."""
    if host.reachable_mem_mb is not None:
        return host.reachable_mem_mb, host.reachable_mem_mb
    if host.total_mem_mb is None:
        return 0, math.inf
    if host.counts_allocations:
        return host.total_mem_mb, host.total_mem_mb
    # The system keeps a part for good, which only an idle host shows.
    free = host.free_mem_mb or 0
    surely = free if host.used_slots == 0 and free else max(free, SURELY_SPARE * host.total_mem_mb)
    return min(surely, host.total_mem_mb), host.total_mem_mb


def has_memory(host: Host, amount_mb: float) -> bool | None:
    at_worst, at_best = memory_bounds(host)
    return None if at_worst < amount_mb <= at_best else amount_mb <= at_worst
