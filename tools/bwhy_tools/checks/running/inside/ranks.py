"""Parallel jobs whose ranks wait for one another. Stacks alone prove nothing: they must also
have stopped exchanging messages."""

from collections.abc import Iterator

from bwhy_tools.base.wording import first_few, say
from bwhy_tools.checks.finding import LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.running.inside import describe, frames
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.checks.running.inside.waits import On

MIN_SAMPLES = 3
UNSEEN_SILENCE_SECONDS = 600.0
# With less CPU than this in the sample, a rank has had no chance to send anything.
MIN_SPIN_SECONDS = 0.3
_SIZE_VARIABLES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
# Messages that pass through these leave no trace in /proc.
_BYPASS_DEVICES = ("/dev/infiniband/", "/dev/nvidia", "/dev/kfd", "/dev/hfi", "/dev/cxi")


def find_rank_faults(picture: Picture) -> Iterator[Finding]:
    waiting = picture.graph.waiting_on(On.RANKS)
    if not waiting or picture.works_now or not picture.scene.is_complete:
        return
    ranks = picture.graph.ranks
    if any(picture.waits[rank].on not in (On.RANKS, On.UNKNOWN) for rank in ranks):
        return
    spinning = [rank for rank in waiting if rank.is_busy]
    if not all(map(_had_its_chance, spinning)):
        return
    # Ranks that sleep may do so through a slow start, or until a timer ends.
    if not spinning and (picture.worked_lately or picture.spoke_lately):
        return
    variables = waiting[0].process.variables
    name = next((name for name in _SIZE_VARIABLES if variables.get(name, "").isdecimal()), None)
    if name and int(variables[name]) > len(ranks):
        yield _missing(ranks, name, int(variables[name]))
    elif len(ranks) > 1 and (found := _deadlock(picture, ranks, spinning)):
        yield found


def _had_its_chance(rank: Task) -> bool:
    samples = frames.sample_count(frames.communication_stacks(rank))
    return samples >= MIN_SAMPLES and rank.process.cpu >= MIN_SPIN_SECONDS


def rank_places(ranks: list[Task]) -> list[Proof]:
    """Show one rank for each place, and the rarest place first."""
    groups: dict[str, list[Task]] = {}
    for rank in ranks:
        stack = frames.usual_stack(rank)
        groups.setdefault(repr(describe.place(stack) if stack else None), []).append(rank)
    proofs = []
    for first, *others in sorted(groups.values(), key=len)[:3]:
        proofs += describe.standing(first)
        if others:
            numbers = first_few([other.rank or "" for other in others])
            proofs.append(Proof(say("inside.proof.same_place", ranks=numbers), first.host))
    return proofs


def _missing(ranks: list[Task], variable: str, size: int) -> Finding:
    first = ranks[0]
    proofs = [describe.proof(first, "world", variable=variable, size=size, count=len(ranks))]
    if port := first.process.variables.get("MASTER_PORT"):
        proofs.append(describe.proof(first, "meeting_port", port=port))
    # Outside MPI, the other ranks may belong to a job that has yet to start.
    confidence = POSSIBLE if variable == "WORLD_SIZE" else LIKELY
    proofs += rank_places(ranks)
    return verdict("ranks-missing", confidence, proofs, count=len(ranks), size=size)


def _deadlock(picture: Picture, ranks: list[Task], spinning: list[Task]) -> Finding | None:
    files = (file.target for rank in ranks for file in rank.process.files)
    has_bypass = any(target.startswith(_BYPASS_DEVICES) for target in files)
    has_segments = len({rank.host for rank in ranks}) == 1 and bool(ranks[0].inspection.segments)
    has_sockets = any(
        peer in ranks and peer is not rank
        for rank in ranks
        for socket in picture.scene.sockets(rank)
        for peer in picture.scene.peers(rank, socket)
    )
    if (has_segments or has_sockets) and not has_bypass:
        is_sure = all(picture.waits[rank].on is On.RANKS or not _has_timer(rank) for rank in ranks)
        proofs = [describe.proof(ranks[0], "no_messages"), *rank_places(ranks)]
        proofs += [describe.proof(rank, "spins", cores=rank.cores) for rank in spinning[:1]]
        return verdict("rank-deadlock", LIKELY if is_sure else POSSIBLE, proofs)
    # Where messages cannot be seen, a job that is bound by them looks just the same.
    stays = all(len({frames.users_frame(s) for s in r.process.stacks}) == 1 for r in spinning)
    if not stays or picture.worked_lately or picture.quiet_seconds < UNSEEN_SILENCE_SECONDS:
        return None
    proofs = [
        describe.proof(ranks[0], "messages_unseen"),
        *rank_places(ranks),
        *picture.last_words(),
    ]
    return verdict("rank-deadlock", POSSIBLE, proofs)


def _has_timer(rank: Task) -> bool:
    thread = rank.threads.get(rank.process.pid)
    return thread is None or thread.call is None or thread.call.timed
