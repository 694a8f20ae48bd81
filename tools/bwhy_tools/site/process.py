"""Running programs: no shell, a time limit that ends their children too, bounded output."""

import locale
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import IO

import anyio
from anyio.abc import ByteReceiveStream, Process

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.site import HEAD_BYTES, TAIL_BYTES, Command, Filter, Output, search_path

# A process blocked on a dead mount can outlast SIGKILL, and must not take us with it.
SECONDS_TO_DIE = 1

_STDERR = {"keep": subprocess.PIPE, "merge": subprocess.STDOUT, "drop": subprocess.DEVNULL}


class _Ends:
    """The first few bytes of a stream, and its last `limit`."""

    def __init__(self, limit: int, encoding: str):
        self._encoding = encoding
        self._limit = limit
        self._head = b""
        self._tail = bytearray()
        self._total = 0

    async def fill(self, stream: ByteReceiveStream | None) -> None:
        if stream is None:
            return
        async for chunk in stream:
            self._head += chunk[: HEAD_BYTES - len(self._head)]
            self._tail += chunk
            self._total += len(chunk)
            del self._tail[: max(0, len(self._tail) - self._limit)]

    @property
    def dropped(self) -> int:
        return max(0, self._total - self._limit)

    def head(self) -> str:
        return self._head[: self.dropped].decode(self._encoding, errors="replace")

    def tail(self) -> str:
        return self._tail.decode(self._encoding, errors="replace")


async def run_process(command: Command, encoding: str | None = None) -> Output:
    encoding = encoding or locale.getpreferredencoding(False)
    processes: list[Process] = []
    stdout, stderr = _Ends(command.max_bytes, encoding), _Ends(TAIL_BYTES, encoding)
    try:
        await _start_pipeline(command, processes, encoding)
        with anyio.move_on_after(command.timeout):
            async with anyio.create_task_group() as readers:
                readers.start_soon(stdout.fill, processes[-1].stdout)
                for process in processes:
                    readers.start_soon(stderr.fill, process.stderr)
            for process in processes:
                await process.wait()
    finally:
        statuses = [process.returncode for process in processes]
        with anyio.CancelScope(shield=True):
            for process in processes:
                await _end(process)
            if None in statuses and command.on_cut:
                await command.on_cut(f"{stdout.head()}{stdout.tail()}\n{stderr.tail()}")
    return Output(
        command,
        at=datetime.now().astimezone(),
        exit=None if None in statuses else statuses[-1],
        stdout=stdout.tail(),
        stderr=stderr.tail(),
        dropped_bytes=stdout.dropped,
        head=stdout.head(),
    )


async def _start_pipeline(command: Command, processes: list[Process], encoding: str) -> None:
    """Append each process as it starts, so that the caller can end it if a later one fails."""
    *earlier, last = [Filter(command.argv, command.stderr), *command.filters]
    # Our own ends of the pipes are closed on the way out, or no reader would see an end.
    with ExitStack() as our_ends:
        source: int | IO[bytes] = subprocess.DEVNULL
        if command.stdin is not None:
            source = our_ends.enter_context(tempfile.TemporaryFile())
            source.write(command.stdin.encode(encoding, errors="replace"))
            source.seek(0)
        for stage in earlier:
            read_end, write_end = os.pipe()
            our_ends.callback(os.close, read_end)
            our_ends.callback(os.close, write_end)
            processes.append(await _start(command, stage, source, write_end))
            source = read_end
        processes.append(await _start(command, last, source, subprocess.PIPE))


async def _start(command: Command, stage: Filter, stdin: int | IO[bytes], stdout: int) -> Process:
    merged = {**os.environ, **command.env}
    if path := merged.get("PATH"):
        merged["PATH"] = search_path.answering(path)
    try:
        # A cancellation in mid-start would lose the process, and with it a probe's id.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                list(stage.argv),
                stdin=stdin,
                stdout=stdout,
                stderr=_STDERR[stage.stderr],
                env={name: value for name, value in merged.items() if value is not None},
                start_new_session=True,
            )
    except FileNotFoundError as error:
        why = say("gap.no_program", program=stage.argv[0])
        raise CouldNotLook(Gap(command.source, why)) from error
    except (OSError, ValueError) as error:
        raise CouldNotLook(Gap(command.source, say("gap.failed", said=error))) from error
    return process


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with anyio.move_on_after(SECONDS_TO_DIE):
        await process.wait()
        await process.aclose()
