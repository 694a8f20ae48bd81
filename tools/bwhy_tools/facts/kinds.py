"""Every kind of finding on a running job."""

from enum import Enum, StrEnum

from bwhy_tools.facts.causes import Cause


class Kind(Enum):
    """Its id, its cause, and the variant of that cause that has its advice and its options."""

    SIGNAL = "signal", Cause.SUSPENDED_USER, "signal"
    STORAGE = "storage", Cause.IO_HANG, "storage"
    SLOW_STORAGE = "slow-storage", Cause.IO_HANG, "slow"
    FROZEN = "frozen", Cause.SUSPENDED_SYSTEM, "frozen"
    THRASHING = "thrashing", Cause.MEMORY_PRESSURE, "thrashing"
    DISK_FULL = "disk-full", Cause.DISK_FULL, "named"
    LOG_FLOOD = "log-flood", Cause.LOG_FLOOD, None
    OUTPUT_DELETED = "output-deleted", Cause.OUTPUT_LOST, None
    CRASHED = "crashed", Cause.APP_ERROR, "crashed"
    RESTART_LOOP = "restart-loop", Cause.APP_ERROR, "crashed"
    PROMPT = "prompt", Cause.INPUT_WAIT, "prompt"
    STDIN = "stdin", Cause.INPUT_WAIT, "prompt"
    INTERACTIVE = "interactive", Cause.INPUT_WAIT, "interactive"
    WINDOW = "window", Cause.INPUT_WAIT, "window"
    CONNECT = "connect", Cause.SERVICE_WAIT, "connect"
    SERVICE_POLL = "service-poll", Cause.SERVICE_WAIT, "connect"
    PEER_SILENT = "peer-silent", Cause.SERVICE_WAIT, "peer-silent"
    NAME_LOOK_UP = "name-look-up", Cause.SERVICE_WAIT, "name"
    LICENSE_SOCKET = "license-socket", Cause.LICENSE_WAIT, "socket"
    THREAD_CYCLE = "thread-cycle", Cause.DEADLOCK, "lock-order"
    OWN_LOCK = "own-lock", Cause.DEADLOCK, "all-asleep"
    LOCK_CYCLE = "lock-cycle", Cause.DEADLOCK, "all-asleep"
    PIPE_FULL = "pipe-full", Cause.DEADLOCK, "pipe-full"
    STDIN_HELD = "stdin-held", Cause.DEADLOCK, "stdin-held"
    ALL_ASLEEP = "all-asleep", Cause.DEADLOCK, "all-asleep"
    LOST_WORKER = "lost-worker", Cause.DEADLOCK, "lost-worker"
    RANK_DEADLOCK = "rank-deadlock", Cause.DEADLOCK, "rank-deadlock"
    LOCK_HELD = "lock-held", Cause.DEADLOCK, "lock-held"
    LOCK_HELD_ELSEWHERE = "lock-held-elsewhere", Cause.DEADLOCK, "lock-held-elsewhere"
    LOCK_HELD_UNSEEN = "lock-held-unseen", Cause.DEADLOCK, "lock-held-unseen"
    FILE_LIMIT = "file-limit", Cause.BLOCKED, "file-limit"
    RANKS_MISSING = "ranks-missing", Cause.BLOCKED, "ranks-missing"
    STALE_LOCK = "stale-lock", Cause.BLOCKED, "stale-lock"
    SEMAPHORE = "semaphore", Cause.BLOCKED, "semaphore"
    MISSING_FILE = "missing-file", Cause.BLOCKED, "missing-file"
    UNCHANGED_FILE = "unchanged-file", Cause.BLOCKED, "missing-file"
    FIFO = "fifo", Cause.BLOCKED, "other-end"
    PIPE_UNREAD = "pipe-unread", Cause.BLOCKED, "other-end"
    NO_STEP = "no-step", Cause.BLOCKED, "no-step"
    IDLE_HELPERS = "idle-helpers", Cause.BLOCKED, "idle-helpers"
    RETRY_LOOP = "retry-loop", Cause.BLOCKED, "retry-loop"
    ENDLESS_SLEEP = "endless-sleep", Cause.BLOCKED, "endless-sleep"
    LEFTOVER_CHILD = "leftover-child", Cause.BLOCKED, "leftover-child"
    LEFTOVER_PIPE = "leftover-pipe", Cause.BLOCKED, "leftover-child"
    LEFTOVER_THREAD = "leftover-thread", Cause.BLOCKED, "leftover-thread"
    FINISHED = "finished", Cause.BLOCKED, "leftover-thread"
    SAME_STATE = "same-state", Cause.BUSY_HANG, "loop"
    EMPTY_READS = "empty-reads", Cause.BUSY_HANG, "loop"
    REGEX = "regex", Cause.BUSY_HANG, "regex"
    NAN = "nan", Cause.BUSY_HANG, "nan"
    HEARTBEAT_STOPPED = "heartbeat-stopped", Cause.BUSY_HANG, "heartbeat"
    COUNT_STALLED = "count-stalled", Cause.BUSY_HANG, "count-stalled"
    GPU_SPIN = "gpu-spin", Cause.BUSY_HANG, "gpu-spin"
    THROTTLED = "throttled", Cause.INEFFICIENT, "throttled"
    GC_THRASH = "gc-thrash", Cause.INEFFICIENT, "gc-thrash"
    TOO_MANY_THREADS = "too-many-threads", Cause.INEFFICIENT, "too-many-threads"
    SHARED_CORE = "shared-core", Cause.INEFFICIENT, "shared-core"
    CRAWL = "crawl", Cause.INEFFICIENT, "crawl"
    SYNC_BOUND = "sync-bound", Cause.INEFFICIENT, "sync-bound"
    SLOW_NAMES = "slow-names", Cause.INEFFICIENT, "slow-names"
    RUN_LIMIT = "run-limit", Cause.HEALTHY, "run-limit"
    MEMORY_LIMIT = "memory-limit", Cause.HEALTHY, "memory-limit"
    MANY_FILES = "many-files", Cause.HEALTHY, "many-files"
    IDLE_CPUS = "idle-cpus", Cause.HEALTHY, "idle-cpus"
    MOVING = "moving", Cause.HEALTHY, "moving"
    TURN = "turn", Cause.HEALTHY, "moving"
    COMPUTING = "computing", Cause.HEALTHY, "unseen"
    SERVING = "serving", Cause.HEALTHY, "serving"
    WAITING = "waiting", Cause.HEALTHY, "unseen"
    IDLE = "idle", Cause.UNDETERMINED, None

    def __init__(self, id: str, cause: Cause, variant: str | None):
        self.id = id
        self.cause = cause
        self.variant = variant


class FlowKind(StrEnum):
    """Every kind of finding that rests on another job."""

    CHILD_STUCK = "child-stuck"
    CHILD_NEVER_STARTS = "child-never-starts"
    CHILD_KEPT_OUT = "child-kept-out"
    CHILD_DIED = "child-died"
    CHILD_IN_DOUBT = "child-in-doubt"
    CHILDREN_WORK = "children-work"
    CHILDREN_QUEUED = "children-queued"
    CHILDREN_LEFT = "children-left"
    DRIVER_ENDED = "driver-ended"
    BEHIND_A_STUCK_JOB = "behind-a-stuck-job"
