"""Which process is behind a seat or a request: by its pid, terminal, socket and start.

Each rule drops only processes that cannot be the one, so what is left always includes it.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from bwhy_tools.facts.licenses import Client, Feature, Place, Seat, place_of
from bwhy_tools.licenses.servers import endpoints

# A server gives a start to the minute, by its own clock.
CLOCK_SLACK = timedelta(minutes=10)
# Every job has some of these, and none of them takes a license.
_PLUMBING = frozenset(
    {
        *("sh", "make", "gmake", "env", "time"),
        *("sleep", "tee", "cat", "tail", "timeout", "script", "sshd", "ssh", "tmux: server"),
        *("res", "nios", "bsub", "bwait", "bjobs", "srun", "sbatch", "squeue", "slurm_script"),
    }
)


class SeatsAtPlace:
    """The seats and the requests of one user on one host, and that user's processes there."""

    def __init__(
        self,
        place: Place,
        clients: Sequence[Client],
        features: Sequence[Feature],
        now: datetime,
    ):
        def here(seats: list[Seat]) -> list[Seat]:
            own = (seat for seat in seats if seat.user == place[0])
            return [seat for seat in own if place_of(seat.user, seat.host) == place]

        self._clients = list(clients)
        self.busy = [each for each in clients if each.is_busy]
        self._now = now
        self._servers = _hosts_and_ports([each.server or "" for each in features])
        # The lines of an array's elements are alike, and each kind is matched once.
        held = {(id(f), seat): f for f in features for seat in here(f.checkouts)}
        self._holders = {key: self._behind(f, key[1]) for key, f in held.items()}
        queued = {(id(f), seat): f for f in features for seat in here(f.waiters)}
        self._waiters = {key: self._behind_a_request(f, key[1]) for key, f in queued.items()}
        self._drop_those_at_another_display()
        self._drop_those_that_wait_for_another({key: f.name for key, f in queued.items()})

    def holders(self, feature: Feature, seat: Seat) -> list[Client]:
        """Empty: no process fits, so this look says nothing of the seat."""
        return self._holders.get((id(feature), seat), [])

    def waiters(self, feature: Feature, seat: Seat) -> list[Client]:
        return self._waiters.get((id(feature), seat), [])

    def sure_waiters(self, feature: Feature, seat: Seat) -> list[Client]:
        """A connection is a seat or a request. List one for each job that can be nothing else."""
        key = id(feature), seat
        others = [found for other, found in self._waiters.items() if other != key]
        explained = {each.pid for found in (*self._holders.values(), *others) for each in found}
        by_job = {
            each.job: each
            for each in self.waiters(feature, seat)
            if each.connected_to and each.pid not in explained
            # On a server that was not asked, it may hold anything.
            if _hosts_and_ports(list(each.servers)) <= self._servers
        }
        return list(by_job.values())

    def _behind(self, feature: Feature, seat: Seat) -> list[Client]:
        if by_pid := [each for each in self._clients if each.pid == seat.pid]:
            return by_pid
        found = [each for each in self._clients if each.name not in _PLUMBING or each.connected_to]
        if seat.terminal:
            found = [each for each in found if each.terminal == seat.terminal]
        if since := seat.since(self._now):
            found = [each for each in found if each.started_at <= since + CLOCK_SLACK]
        server = _hosts_and_ports([feature.server or ""])
        hosts = {host for _, host in server}
        found = _narrowed(
            found,
            is_for=lambda each: not hosts.isdisjoint(each.connected_to),
            is_unknown=lambda each: not each.is_readable,
        )
        return _narrowed(
            found,
            is_for=lambda each: not server.isdisjoint(_hosts_and_ports(list(each.servers))),
            is_unknown=lambda each: not each.servers or any("@" not in x for x in each.servers),
        )

    def _behind_a_request(self, feature: Feature, seat: Seat) -> list[Client]:
        return [each for each in self._behind(feature, seat) if not each.is_busy]

    def _drop_those_at_another_display(self) -> None:
        """A process gives the same display for all its seats and requests."""
        both = (self._holders, self._waiters)
        shown = {
            x[0].pid: seat.display for each in both for (_, seat), x in each.items() if len(x) == 1
        }
        for matches in both:
            for (feature, seat), found in matches.items():
                fitting = [x for x in found if shown.get(x.pid, seat.display) == seat.display]
                matches[feature, seat] = fitting or found

    def _drop_those_that_wait_for_another(self, names: dict[tuple[int, Seat], str]) -> None:
        """A process that is blocked on one feature is not asking for a second."""
        blocked_on = {
            found[0].pid: names[key] for key, found in self._waiters.items() if len(found) == 1
        }
        for key, found in self._waiters.items():
            free = [each for each in found if blocked_on.get(each.pid, names[key]) == names[key]]
            self._waiters[key] = free or found


def _narrowed(
    clients: list[Client], is_for: Callable[[Client], bool], is_unknown: Callable[[Client], bool]
) -> list[Client]:
    """A test that fits nobody has the wrong idea of this site, and then excludes nobody."""
    if not any(map(is_for, clients)):
        return clients
    return [each for each in clients if is_for(each) or is_unknown(each)]


def _hosts_and_ports(addresses: list[str]) -> set[tuple[int, str]]:
    return {(port, place_of("", host)[1]) for port, host in endpoints(addresses)}
