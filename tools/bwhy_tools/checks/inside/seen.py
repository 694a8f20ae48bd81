"""One thing that was seen in a job, and folding those that say the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.wording import (
    command_of,
    is_schedulers_own,
    quote,
    who,
)


class Seen(StrEnum):
    """Each is worded by the text `inside.VALUE`."""

    WAITS = "proof.waits"
    COMMAND = "proof.command"
    PLACE = "proof.place"
    THREAD_PLACE = "proof.thread_place"
    STATE = "proof.state"
    BEHIND = "proof.behind"
    BESIDE = "proof.beside"
    IDLE = "proof.idle"
    FAILING = "proof.failing"
    LOOP = "proof.loop"
    TIME_SPENT = "proof.time_spent"
    DIED = "proof.died"
    DELETED = "proof.deleted"
    LISTENS = "proof.listens"
    CONNECTED = "proof.connected"
    CPU = "proof.cpu"
    STARVED = "proof.starved"
    SPINS = "proof.spins"
    ERROR = "proof.error"
    LAST_LINE = "proof.last_line"
    UNDATED_LINE = "proof.undated_line"
    REPEATS = "proof.repeats"
    PROMPT = "proof.prompt"
    NAN = "proof.nan"
    IN_KERNEL = "proof.in_kernel"
    MOUNT_HUNG = "proof.mount_hung"
    NFS_DEAD = "proof.nfs_dead"
    NFS_ANSWERS = "proof.nfs_answers"
    NFS_CRAWLS = "proof.nfs_crawls"
    IN_STORAGE = "proof.in_storage"
    FROZEN = "proof.frozen"
    LIMIT_HITS = "proof.limit_hits"
    PAGES_IN = "proof.pages_in"
    THROTTLED = "proof.throttled"
    OPEN_FILES = "proof.open_files"
    GPU_SPINS = "proof.gpu_spins"
    SYN_SENT = "proof.syn_sent"
    NO_PRODUCER = "proof.no_producer"
    LOCK_FILE = "proof.lock_file"
    WORLD = "proof.world"
    MEETING_PORT = "proof.meeting_port"
    NO_MESSAGES = "proof.no_messages"
    MESSAGES_UNSEEN = "proof.messages_unseen"
    WORKERS_IDLE = "proof.workers_idle"
    WORKER_REPLACED = "proof.worker_replaced"
    ASLEEP = "proof.asleep"
    FORKED = "proof.forked"
    HAS_OPEN = "proof.has_open"
    AT_END = "proof.at_end"
    REREADS = "proof.rereads"
    EMPTY_READS = "proof.empty_reads"
    IN_LOOP = "proof.in_loop"
    CALLED_FROM = "proof.called_from"
    IN_HANDLER = "proof.in_handler"
    SAME_STATE = "proof.same_state"
    VARIES = "proof.varies"
    IN_REGEX = "proof.in_regex"
    RHYTHM = "proof.rhythm"
    COUNT_STANDS = "proof.count_stands"
    WAVEFORM_STANDS = "proof.waveform_stands"
    SPACE = "proof.space"
    FAILED_WRITES = "proof.failed_writes"
    FLOOD = "proof.flood"
    LARGE_LOG = "proof.large_log"
    GC = "proof.gc"
    RUN_QUEUE = "proof.run_queue"
    VARIABLE = "proof.variable"
    AFFINITY = "proof.affinity"
    RATES = "proof.rates"
    MEMORY = "proof.memory"
    BUFFERED = "proof.buffered"
    READS = "move.reads"
    WRITES = "move.writes"
    RECEIVES = "move.receives"
    SENDS = "move.sends"
    STREAMS = "move.streams"
    CHILDREN = "move.children"
    STARTED = "move.started"
    GPU = "move.gpu"
    MESSAGES = "move.messages"
    MEMORY_GROWS = "move.memory"
    LOG_GROWS = "move.log"
    LOG_LATELY = "move.log_lately"
    FILE_GROWS = "move.file_grows"
    FILE_WRITTEN = "move.file_written"
    DATED_AHEAD = "move.dated_ahead"
    SIMULATED_TIME = "move.simulated_time"


# The first of each pair adds nothing to the second, of the same host or log.
_SAID_BY = {
    (Seen.LAST_LINE, Seen.PROMPT),
    (Seen.UNDATED_LINE, Seen.PROMPT),
    (Seen.LAST_LINE, Seen.LOG_GROWS),
    (Seen.LAST_LINE, Seen.LOG_LATELY),
    (Seen.REPEATS, Seen.FLOOD),
    (Seen.MEMORY_GROWS, Seen.MEMORY),
}


@dataclass(frozen=True, eq=False)
class Observation:
    what: Seen
    source: str
    values: Mapping[str, object]
    task: Task | None = None
    # The other processes of which the same was seen.
    alike: tuple[Task, ...] = ()

    @property
    def text(self) -> Text:
        text = say(f"inside.{self.what}", who=who(self.task), **self.values)
        if not self.alike:
            return text
        if all(each.rank is not None for each in self.alike):
            ranks = first_few([each.rank or "" for each in self.alike])
            return say("inside.proof.with_ranks", first=text, ranks=ranks)
        return say("inside.proof.with_others", first=text, count=len(self.alike))

    @property
    def is_of_a_log(self) -> bool:
        return self.what in (Seen.LOG_GROWS, Seen.LOG_LATELY)

    @property
    def subject(self) -> tuple[str, object]:
        """One inspector is the source of all the logs on its host."""
        return self.source, self.values.get("log")

    @property
    def proof(self) -> Proof:
        return Proof(self.text, self.source, self._is_detail)

    @property
    def _is_detail(self) -> bool:
        # The summary or the tree of waits has it.
        if self.what is Seen.WAITS:
            return True
        if self.task is None:
            return False
        if self.what is Seen.COMMAND:
            is_bare = command_of(self.task) == self.task.name
            return is_bare or self.task.name == "slurm_script"
        return self.what is Seen.PLACE and is_schedulers_own(self.task) and not self.task.is_shell


def as_proofs(observations: list[Observation]) -> list[Proof]:
    proofs = []
    for position, one in enumerate(observations):
        is_said = any(_is_said_by(one, other) for other in observations)
        is_said |= any(_is_quoted_by(one, other) for other in observations[:position])
        proofs.append(one.proof._replace(is_detail=True) if is_said else one.proof)
    return proofs


def _is_said_by(one: Observation, other: Observation) -> bool:
    return one.subject == other.subject and (one.what, other.what) in _SAID_BY


def _is_quoted_by(one: Observation, other: Observation) -> bool:
    """Tell whether all that it adds is a line which the other has quoted."""
    is_a_bare_quote = one.what in (Seen.ERROR, Seen.UNDATED_LINE)
    is_quoted = str(one.values.get("line")) in str(other.values.get("line", ""))
    return is_a_bare_quote and one.subject == other.subject and is_quoted


def seen(what: Seen, of: Task | JobLog, /, **values: object) -> Observation:
    if isinstance(of, JobLog):
        return Observation(what, of.source, {"log": quote(of.name), **values})
    return Observation(what, of.inspection.source, values, of)


def folded(observations: Iterable[Observation]) -> list[Observation]:
    """Say once what was seen of several processes, or was noted twice."""
    groups: dict[object, list[Observation]] = {}
    for each in observations:
        name = each.task.name if each.task else None
        groups.setdefault((each.what, name, repr(each.values)), []).append(each)
    found = []
    for first, *others in groups.values():
        tasks = dict.fromkeys(task for each in others if (task := each.task) is not first.task)
        found.append(
            Observation(
                first.what, first.source, first.values, first.task, tuple(filter(None, tasks))
            )
        )
    return found
