"""What a process that sleeps and looks again is looking for."""

import posixpath

from bwhy_tools.base.patterns import Pattern, any_of
from bwhy_tools.checks.inside import stacks
from bwhy_tools.checks.inside.look import BULK_BYTES, Look, Task
from bwhy_tools.checks.inside.waits import On, Wait, lock_wait
from bwhy_tools.node import scripts
from bwhy_tools.node.inspected_process import Attempt

MIN_TRIES = 2
_LOCK_NAME = Pattern(r"lock|\blck\b|cdslck|\.pid$")
# What the C library and interpreters look for by themselves.
_NOISE = any_of(
    r"^/(?:proc|sys|dev|etc|usr|lib|lib64|bin|sbin|run|var/run)/",
    r"/(?:s?bin|__pycache__|site-packages|node_modules|zoneinfo)/|\.(?:so|pyc|mo)\b",
)
_ADDRESS = Pattern(r"(?<![\w.-])[\w.-]{1,80}:\d{2,5}\b|https?://[\w.:-]{1,80}")
_SOURCE_TEST = Pattern(
    r"^ {0,40}while (?P<missing>not )?[\w.]{0,30}(?:exists|isfile|isdir|Path)"
    r"\([\"'](?P<path>[^\"']{1,200})[\"']\)"
)
_TESTS = ("[", "[[", "test")
_FILE_COMMANDS = ("ls", "stat", "grep", "mkdir")
_SERVICE_COMMANDS = ("curl", "wget", "nc", "ncat", "ping", "pg_isready", "mysqladmin", "redis-cli")
_BUSY_ERRORS = ("EAGAIN", "EACCES", "EWOULDBLOCK")
_TELLING_FIRST = (On.LOCK, On.UNSEEN_LOCK, On.SERVICE, On.FILE, On.LOCK_FILE)


def loop_of(task: Task) -> scripts.Loop | None:
    script = task.process.script
    if task.is_shell and not script:
        script = task.process.command.partition(" -c ")[2]
    return scripts.running_loop(script)


def ends_in_a_sleep(shell: Task) -> bool:
    """A script's text ends with the command that it runs, or with the loop around that."""
    # A loop in csh is closed further down, by an `end` or a `goto`.
    if "csh" in shell.process.command.partition(" ")[0]:
        return False
    return "".join(scripts.statements(shell.process.script)[-1:]).startswith("sleep ")


def tried_in_vain(task: Task) -> list[Attempt]:
    attempts = (each for each in task.process.attempts if each.error)
    return [each for each in attempts if not _NOISE.search(each.target.removeprefix("/dev/shm"))]


def poll_wait(look: Look, task: Task) -> Wait | None:
    if loop := loop_of(task):
        return None if loop.does_work else _from_condition(look, task, loop)
    # A supervisor looks for files too, while its child does the work.
    workers = [child for child in task.children if not child.process.in_background]
    if task.is_busy or any(child.name != "sleep" for child in workers):
        return None
    # So does a program that asks between two items whether it should stop, or for a journal.
    moved = [abs(file.moved) for file in task.process.files if file.fd > 2]
    if max([task.process.io.written if task.process.io else 0, *moved]) >= BULK_BYTES:
        return None
    tried = [wait for each in task.process.attempts if (wait := _from_attempt(look, task, each))]
    return min(tried, key=lambda wait: _TELLING_FIRST.index(wait.on), default=_from_source(task))


def _polls(on: On, thing: str) -> Wait:
    return Wait(on, thing, is_polled=True)


def _from_attempt(look: Look, task: Task, attempt: Attempt) -> Wait | None:
    target, error = attempt.target, attempt.error
    if attempt.call == "lock":
        # The call is told by its registers, and some calls on a socket have the same.
        file = look.file(task.host, target)
        is_a_lock = error in _BUSY_ERRORS and (file is None or file.kind == "file")
        return lock_wait(look, task, target) if is_a_lock else None
    if _NOISE.search(target.removeprefix("/dev/shm")):
        return None
    if attempt.call == "connect":
        # A connection that does not block learns of its refusal later, and is then tried anew.
        may_be_connected = any(each.peer == target for each in look.sockets(task))
        may_be_connected |= any(gap.source == "sockets" for gap in task.inspection.gaps)
        is_retried = error == "EINPROGRESS" and attempt.count >= MIN_TRIES and not may_be_connected
        return (
            _polls(On.SERVICE, target) if is_retried or error not in ("", "EINPROGRESS") else None
        )
    # A call that was seen only as it began has no error, whatever came of it. Its path is read a
    # moment late, and is some other string by then if the process has gone on to other files.
    if not error and task.watches_the_system:
        return None
    if error in ("", "ENOENT") and look.file(task.host, target) is None:
        return _polls(On.FILE, target)
    is_lock = error in ("", "EEXIST") and _LOCK_NAME.search(posixpath.basename(target))
    return _polls(On.LOCK_FILE, target) if is_lock else None


def _from_condition(look: Look, task: Task, loop: scripts.Loop) -> Wait | None:
    test = loop.condition.removeprefix("!").partition("2>")[0].partition(">")[0]
    words = [word.replace('"', "").replace("'", "") for word in test.split()]
    words = [word for word in words if word not in ("]", "]]")]
    if loop.is_endless or not words or words[0] == "read":
        return None
    if words[0] in _SERVICE_COMMANDS or "/dev/tcp/" in test:
        address = _ADDRESS.search(test)
        return _polls(On.SERVICE, address[0] if address else " ".join(words))
    is_file_test = words[0] in _TESTS and "".join(words[-2:-1]) in ("-e", "-f", "-s", "-d", "-r")
    if not (is_file_test or words[0] in _FILE_COMMANDS) or any(sign in test for sign in "$|*`…"):
        return _polls(On.COMMAND, loop.condition)
    path = _absolute(task, words[-1])
    if words[0] != "grep" and look.file(task.host, path) is None:
        return _polls(On.FILE, path)
    is_lock = words[0] == "mkdir" or _LOCK_NAME.search(posixpath.basename(path))
    return _polls(On.LOCK_FILE if is_lock else On.CONTENT, path)


def _from_source(task: Task) -> Wait | None:
    """A long sleep outlasts the look, but the loop's test stands just above it."""
    stack = stacks.usual_stack(task)
    frame = stacks.users_frame(stack) if stack else None
    if frame is None:
        return None
    above = frame.before.split("\n")[-2:] if "sleep(" in frame.text else []
    for line in (frame.text, *reversed(above)):
        if found := _SOURCE_TEST.search(line):
            on = On.FILE if found["missing"] else On.LOCK_FILE
            return _polls(on, _absolute(task, found["path"]))
    return None


def _absolute(task: Task, path: str) -> str:
    return posixpath.normpath(posixpath.join(task.process.folder, path))
