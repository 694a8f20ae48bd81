"""The table that leads from a wait that is still to a kind of fault."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bwhy_tools.base.wording import say
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Confidence, Finding
from bwhy_tools.checks.inside.seen import Observation, as_proofs, folded
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.facts.kinds import Kind

MAX_PROOFS = 10


class Row(NamedTuple):
    kind: Kind
    # Its confidence is that of the wait, up to this. With the other side unseen, it is possible.
    most: Confidence = LIKELY
    # Its kind if those that could end the wait are waiting for it in turn.
    in_a_cycle: Kind | None = None
    # Working jobs seldom wait so at all, and half the usual time is enough to judge.
    is_unusual: bool = False


# What a wait means if its end is still. One that is not here proves no fault by itself.
WHEN_STILL = {
    On.SIGNAL: Row(Kind.SIGNAL, CONFIRMED),
    On.FROZEN: Row(Kind.FROZEN, CONFIRMED),
    On.THREADS: Row(Kind.THREAD_CYCLE, CONFIRMED, is_unusual=True),
    On.STORAGE: Row(Kind.STORAGE, CONFIRMED, is_unusual=True),
    On.PROMPT: Row(Kind.STDIN, CONFIRMED, Kind.PROMPT, is_unusual=True),
    On.STDIN: Row(Kind.STDIN, LIKELY, Kind.STDIN_HELD),
    On.TERMINAL: Row(Kind.STDIN, is_unusual=True),
    On.PERSON: Row(Kind.INTERACTIVE, CONFIRMED, is_unusual=True),
    On.WINDOW: Row(Kind.WINDOW),
    On.FIFO: Row(Kind.FIFO, is_unusual=True),
    On.PIPE_WRITE: Row(Kind.PIPE_UNREAD, CONFIRMED, Kind.PIPE_FULL),
    On.PIPE_READ: Row(Kind.IDLE_HELPERS, LIKELY, Kind.ALL_ASLEEP),
    On.LOCK: Row(Kind.LOCK_HELD, CONFIRMED, Kind.LOCK_CYCLE, is_unusual=True),
    On.UNSEEN_LOCK: Row(Kind.LOCK_HELD_ELSEWHERE),
    On.HIDDEN_LOCK: Row(Kind.LOCK_HELD_UNSEEN),
    On.SEMAPHORE: Row(Kind.SEMAPHORE),
    On.LOCK_FILE: Row(Kind.STALE_LOCK),
    On.WAKE_UP: Row(Kind.ALL_ASLEEP),
    On.HELPERS: Row(Kind.IDLE_HELPERS),
    On.POOL: Row(Kind.LOST_WORKER),
    On.RANKS: Row(Kind.RANK_DEADLOCK, is_unusual=True),
    On.ABSENT_RANKS: Row(Kind.RANKS_MISSING),
    On.STEP: Row(Kind.NO_STEP),
    On.CONNECT: Row(Kind.CONNECT, is_unusual=True),
    On.SERVICE: Row(Kind.SERVICE_POLL),
    On.PEER: Row(Kind.PEER_SILENT),
    On.NAME: Row(Kind.NAME_LOOK_UP),
    On.LICENSE: Row(Kind.LICENSE_SOCKET, POSSIBLE, is_unusual=True),
    On.FILE: Row(Kind.MISSING_FILE),
    On.CONTENT: Row(Kind.UNCHANGED_FILE),
    On.RETRY: Row(Kind.RETRY_LOOP, POSSIBLE),
    On.FOR_EVER: Row(Kind.ENDLESS_SLEEP, POSSIBLE),
    On.EXIT: Row(Kind.LEFTOVER_THREAD),
    On.BACKGROUND: Row(Kind.LEFTOVER_CHILD),
    On.HELD_PIPE: Row(Kind.LEFTOVER_PIPE),
    On.FINISHED: Row(Kind.FINISHED, POSSIBLE),
}


class Verdict(NamedTuple):
    kind: Kind
    confidence: Confidence
    seen: Iterable[Observation]
    # They fill the summary, the fix and the prevention alike.
    values: Mapping[str, object]

    def finding(self) -> Finding:
        kind = self.kind
        return Finding(
            kind.cause,
            self.confidence,
            say(f"inside.summary.{kind.id}", **self.values),
            as_proofs(folded(self.seen)[:MAX_PROOFS]),
            variant=kind.variant,
            kind=kind.id,
            values=self.values,
        )
