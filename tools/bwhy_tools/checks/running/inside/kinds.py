"""Every kind of finding that a look inside a job can give."""

from collections.abc import Iterable
from typing import NamedTuple

from bwhy_tools.base.wording import say
from bwhy_tools.checks.finding import Confidence, Finding, Proof

MAX_PROOFS = 5


class Kind(NamedTuple):
    """Its summary is the text `inside.summary.KIND`."""

    cause: str
    # Of that cause's record, with the advice and the options. Several kinds may share one.
    variant: str | None = None
    # True if it is a fault even while another part of the job works.
    stands_alone: bool = False


KINDS = {
    "signal": Kind("suspended-user", "signal", stands_alone=True),
    "storage": Kind("io-hang", "storage"),
    "disk-full": Kind("disk-full", "named", stands_alone=True),
    "log-flood": Kind("log-flood", stands_alone=True),
    "prompt": Kind("input-wait", "prompt", stands_alone=True),
    "stdin": Kind("input-wait", "prompt"),
    "interactive": Kind("input-wait", "interactive"),
    "connect": Kind("service-wait", "connect"),
    "service-poll": Kind("service-wait", "connect"),
    "peer-silent": Kind("service-wait", "peer-silent"),
    "license-socket": Kind("license-wait", "socket"),
    "thread-cycle": Kind("deadlock", "lock-order", stands_alone=True),
    "lock-cycle": Kind("deadlock", "all-asleep", stands_alone=True),
    "pipe-full": Kind("deadlock", "pipe-full"),
    "all-asleep": Kind("deadlock", "all-asleep"),
    "lost-worker": Kind("deadlock", "lost-worker"),
    "rank-deadlock": Kind("deadlock", "rank-deadlock"),
    "lock-held": Kind("deadlock", "lock-held"),
    "lock-held-elsewhere": Kind("deadlock", "lock-held-elsewhere"),
    "ranks-missing": Kind("blocked", "ranks-missing"),
    "stale-lock": Kind("blocked", "stale-lock"),
    "missing-file": Kind("blocked", "missing-file"),
    "unchanged-file": Kind("blocked", "missing-file"),
    "fifo": Kind("blocked", "other-end"),
    "pipe-unread": Kind("blocked", "other-end"),
    "no-step": Kind("blocked", "no-step"),
    "endless-sleep": Kind("blocked", "endless-sleep"),
    "leftover-child": Kind("blocked", "leftover-child"),
    "leftover-pipe": Kind("blocked", "leftover-child"),
    "leftover-thread": Kind("blocked", "leftover-thread"),
    "same-state": Kind("busy-hang", "loop"),
    "regex": Kind("busy-hang", "regex"),
    "heartbeat-stopped": Kind("busy-hang", "heartbeat"),
    "count-stalled": Kind("busy-hang", "count-stalled"),
    "gc-thrash": Kind("inefficient", "gc-thrash"),
    "too-many-threads": Kind("inefficient", "too-many-threads"),
    "shared-core": Kind("inefficient", "shared-core"),
    "crawl": Kind("inefficient", "crawl"),
    "run-limit": Kind("healthy", "run-limit"),
    "memory-limit": Kind("healthy", "memory-limit"),
    "idle-cpus": Kind("healthy", "idle-cpus"),
    "moving": Kind("healthy", "moving"),
    "turn": Kind("healthy", "moving"),
    "computing": Kind("healthy", "unseen"),
    "serving": Kind("healthy", "serving"),
    "waiting": Kind("healthy", "unseen"),
    "idle": Kind("undetermined"),
}


def verdict(
    kind: str, confidence: Confidence, proofs: Iterable[Proof], /, **values: object
) -> Finding:
    """`values` fill the summary, the fix and the prevention alike."""
    cause, variant, _ = KINDS[kind]
    distinct = list({repr(proof): proof for proof in proofs}.values())[:MAX_PROOFS]
    summary = say(f"inside.summary.{kind}", **values)
    return Finding(cause, confidence, summary, distinct, variant=variant, kind=kind, values=values)


def stands_alone(finding: Finding) -> bool:
    return KINDS[finding.kind or ""].stands_alone
