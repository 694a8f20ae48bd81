"""Working out whether the members that a gang still needs fit on the nodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.facts.gang import Amounts, Gang, Member, PodPhase, Room

PLACED = (PodPhase.STARTING, PodPhase.RUNNING, PodPhase.SUCCEEDED)
_ROUNDING = 1e-6

Free = Mapping[str, Amounts]  # by node


class Shortage(NamedTuple):
    resource: str
    needed: float
    free: float
    node: str | None = None  # None: over all the nodes that may be used


class Fit(NamedTuple):
    wanted: int
    placed: int
    is_proven: bool = True  # a packing that failed might have worked in another order
    shortages: tuple[Shortage, ...] = ()
    left_over: Member | None = None

    @property
    def fits(self) -> bool:
        return self.placed == self.wanted


def still_needed(gang: Gang) -> list[Member]:
    """Pick the least that would bring the gang to its minimum."""
    placed = Counter(member.task for member in gang.at(*PLACED))
    chosen, optional = [], []
    for member in sorted(gang.at(PodPhase.UNPLACED, PodPhase.PLANNED), key=_size):
        if placed[member.task] < gang.task_minimums.get(member.task, 0):
            placed[member.task] += 1
            chosen.append(member)
        else:
            optional.append(member)
    return chosen + optional[: max(0, (gang.minimum or 0) - placed.total())]


def total(amounts: Sequence[Amounts]) -> Counter[str]:
    summed: Counter[str] = Counter()
    for each in amounts:
        summed.update(each)
    return summed


def free_on(room: Room) -> Free:
    return _free_beside(room, room.used or {})


def free_when_empty(room: Room) -> Free:
    return _free_beside(room, {})


def free_at_best(room: Room, own: Sequence[Member]) -> Free:
    """What is free once the other jobs have ended. Services and the gang's own members stay."""
    staying = {name: total([room.standing.get(name, {})]) for name in room.nodes}
    for member in own:
        if member.node in staying:
            staying[member.node].update(member.requests)
    # A member that a service's controller owns has been counted twice.
    used = room.used or {}
    return _free_beside(
        room, {name: each & total([used.get(name, {})]) for name, each in staying.items()}
    )


def _free_beside(room: Room, used: Mapping[str, Amounts]) -> Free:
    return {
        name: {
            resource: max(0.0, amount - used.get(name, {}).get(resource, 0))
            for resource, amount in node.allocatable.items()
        }
        for name, node in room.nodes.items()
    }


def how_many(requests: Amounts, free: Amounts) -> int:
    return min(
        math.floor(free.get(resource, 0) / amount + _ROUNDING)
        for resource, amount in requests.items()
        if amount
    )


def try_fit(members: Sequence[Member], free: Free, already_placed: Sequence[Member] = ()) -> Fit:
    shapes: dict[object, list[Member]] = defaultdict(list)
    for member in members:
        demands = frozenset(member.requests.items()), member.allowed_nodes
        shapes[demands, member.tags, member.avoids].append(member)
    # The most choosy and the largest go first.
    groups = sorted(shapes.values(), key=lambda group: _size(group[0]), reverse=True)
    groups.sort(key=lambda group: len(group[0].allowed_nodes or ()))
    names = sorted(free, key=lambda name: (free[name].get("cpu", 0), name))
    orders = (names, names[::-1]) if len(groups) > 1 else (names,)
    attempts = [_Packing(free, order, already_placed).pack(groups) for order in orders]
    best = max(attempts, key=lambda fit: fit.placed)
    if best.fits:
        return best
    if shortages := _overall_shortages(members, free):
        return best._replace(shortages=shortages + _too_large(groups, free))
    for group in groups:
        alone = _Packing(free, names, already_placed).pack([group])
        if not alone.fits:
            return best._replace(shortages=alone.shortages, left_over=alone.left_over)
    return best._replace(is_proven=False)


def _size(member: Member) -> tuple[float, ...]:
    requests = member.requests
    devices = sum(amount for name, amount in requests.items() if "gpu" in name)
    return devices, requests.get("cpu", 0), requests.get("memory", 0)


def _overall_shortages(members: Sequence[Member], free: Free) -> tuple[Shortage, ...]:
    choices = {member.allowed_nodes or frozenset() for member in members}
    usable = frozenset[str]().union(*choices)
    available = total([free[name] for name in usable])
    return tuple(
        Shortage(resource, needed, available[resource])
        for resource, needed in total([member.requests for member in members]).items()
        if usable and needed > available[resource] + _ROUNDING
    )


def _too_large(groups: Sequence[Sequence[Member]], free: Free) -> tuple[Shortage, ...]:
    """More nodes of the same kind would not help a member that fits on none."""
    singles = (_Packing(free, sorted(free), ()).pack([group[:1]]) for group in groups)
    return next((fit.shortages for fit in singles if fit.shortages), ())


class _Packing:
    def __init__(self, free: Free, order: Sequence[str], already_placed: Sequence[Member]):
        self._free = {name: dict(free[name]) for name in order}
        self._tags: dict[str | None, set[str]] = defaultdict(set)
        self._avoided: dict[str | None, set[str]] = defaultdict(set)
        for member in already_placed:
            self._mark(member, member.node)

    def pack(self, groups: Sequence[Sequence[Member]]) -> Fit:
        fit = Fit(wanted=sum(map(len, groups)), placed=0)
        for group in groups:
            count = self._place(group[0], len(group))
            fit = fit._replace(placed=fit.placed + count)
            if count < len(group) and fit.left_over is None:
                fit = fit._replace(left_over=group[count], shortages=self._nearest_miss(group[0]))
        return fit

    def _place(self, member: Member, wanted: int) -> int:
        placed = 0
        for name in self._candidates(member):
            most = 1 if member.tags & member.avoids else wanted
            count = min(wanted - placed, most, how_many(member.requests, self._free[name]))
            if count > 0:
                self._mark(member, name)
                for resource, amount in member.requests.items():
                    self._free[name][resource] = self._free[name].get(resource, 0) - amount * count
                placed += count
            if placed == wanted:
                break
        return placed

    def _candidates(self, member: Member) -> list[str]:
        return [
            name
            for name in self._free
            if name in (member.allowed_nodes or ())
            and not (member.avoids & self._tags[name] or member.tags & self._avoided[name])
        ]

    def _mark(self, member: Member, node: str | None) -> None:
        self._tags[node] |= member.tags
        self._avoided[node] |= member.avoids

    def _nearest_miss(self, member: Member) -> tuple[Shortage, ...]:
        def lacking(name: str) -> tuple[Shortage, ...]:
            free = self._free[name]
            return tuple(
                Shortage(resource, amount, max(0.0, free.get(resource, 0)), name)
                for resource, amount in member.requests.items()
                if amount > free.get(resource, 0) + _ROUNDING
            )

        def distance(shortages: tuple[Shortage, ...]) -> float:
            return sum(1 - each.free / each.needed for each in shortages)

        return min(map(lacking, self._candidates(member)), key=distance, default=())
