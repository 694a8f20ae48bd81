"""How often to ask, so that 500 open windows are no burden on the scheduler."""

import random
from dataclasses import dataclass, field

LONGEST_WAIT = 900
# However often a person asks for a refresh.
SHORTEST_WAIT = 5
# The seconds between polls, once no key has been pressed for so many.
_WAITS = {0: 30, 600: 120, 3600: 300}
# One window keeps the scheduler busy for at most a twentieth of the time.
_REST = 20


def _jitter() -> float:
    return random.uniform(0.8, 1.2)


@dataclass
class Pace:
    """All times are seconds on a monotonic clock."""

    key_at: float
    polled_at: float | None = None
    is_asked_for: bool = False
    _took: float = 0
    _failures: int = 0
    _jitter: float = field(default_factory=_jitter)

    def polled(self, now: float, took: float | None) -> None:
        """`took` is None after a failure."""
        self.polled_at, self.is_asked_for, self._jitter = now, False, _jitter()
        self._failures = self._failures + 1 if took is None else 0
        self._took = took or 0

    def wait(self, now: float) -> float:
        usual = max(wait for quiet, wait in _WAITS.items() if now - self.key_at >= quiet)
        return min(LONGEST_WAIT, max(usual << self._failures, _REST * self._took))

    def is_due(self, now: float) -> bool:
        wait = SHORTEST_WAIT if self.is_asked_for else self._jitter * self.wait(now)
        return self.polled_at is None or now - self.polled_at >= wait

    def shared_age(self, now: float) -> float:
        """Say how old the lists of all hosts and all licenses may be, which cost the most."""
        return _WAITS[0] if self.is_asked_for else min(LONGEST_WAIT, 10 * self.wait(now))
