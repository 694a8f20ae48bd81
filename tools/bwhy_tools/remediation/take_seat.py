"""A message that tells the administrator how to take an idle job's seats. bwhy runs none of it."""

import re

from bwhy_tools.base.wording import Text, Verbatim, command_line, duration, say
from bwhy_tools.checks.holder_side import Block
from bwhy_tools.facts.job import SUSPENDED, Phase
from bwhy_tools.sources.cache import Sources

MAX_HANDLES = 8
_HANDLE = re.compile(r"(\w[\w.-]*+)/(\d++) (\d++)", re.ASCII)


def take_seat_message(sources: Sources, block: Block) -> Text | None:
    """Only for a job that is known to be the holder.

    A seat goes by its handle. By user and host, the seats of that user's other jobs would go too.
    """
    contest, holding = block
    job, feature = holding.claim.job, contest.feature
    if not (job and holding.is_idle and block.waiters and feature.server and sources.batch_names):
        return None
    pairs = zip(contest.holders, feature.handles, strict=False)
    handles = [_HANDLE.fullmatch(handle) for claim, handle in pairs if claim.job is job]
    remove = ["lmutil", "lmremove", "-c", feature.server, "-h", feature.name]
    lines = [command_line([*remove, *each.groups()]) for each in handles[:MAX_HANDLES] if each]
    if not lines or job.phase not in (Phase.RUNNING, *SUSPENDED):
        return None
    suspend, resume = map(command_line, sources.batch.changes.suspension(job))
    # Whoever has suspended a job decides when it goes on.
    is_running = job.phase is Phase.RUNNING
    return say(
        "take.message",
        job=job.id,
        user=job.user,
        host=holding.claim.seat.host,
        feature=feature.name,
        idle=duration(holding.idle_seconds),
        count=len(block.waiters),
        suspend=suspend if is_running else None,
        remove=Verbatim("; ".join(lines)),
        resume=resume if is_running else None,
    )
