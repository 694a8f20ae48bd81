"""Serving one client on stdin and stdout.

The SDK reads and writes in threads, which a signal cannot cancel. Here the event loop waits.
"""

import os
import select
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import cast

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.stdio import stdio_server


class _Wire:
    """As much of a text file as the SDK uses."""

    def __init__(self, scope: anyio.CancelScope):
        self._scope = scope
        self._input, self._output = os.dup(0), os.dup(1)
        self.write_error: OSError | None = None
        # No child may take a request, and no stray print may pass for an answer.
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)

    async def __aiter__(self) -> AsyncIterator[str]:
        line = bytearray()
        while chunk := await self._read():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield (line + end).decode(errors="replace")
                line.clear()
            line += rest
        if line:
            yield line.decode(errors="replace")

    async def _read(self) -> bytes:
        # A plain file cannot be waited for, and is always ready.
        with suppress(PermissionError):
            await anyio.wait_readable(self._input)
        try:
            return os.read(self._input, 2**16)
        except OSError:  # the terminal or the socket has gone
            return b""

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode(errors="replace"))
        try:
            while rest:
                with suppress(PermissionError):
                    await anyio.wait_writable(self._output)
                # A pipe that is ready takes this much without blocking.
                rest = rest[os.write(self._output, rest[: select.PIPE_BUF]) :]
        except OSError as error:
            self.write_error = error
            self._scope.cancel()

    async def flush(self) -> None:
        """Nothing is buffered."""


async def serve(server: MCPServer) -> OSError | None:
    """Serve until the input ends. If the output fails first, return why."""
    # MCPServer has no public way to run on given streams.
    core = server._lowlevel_server
    with anyio.CancelScope() as scope:
        wire = _Wire(scope)
        file = cast(anyio.AsyncFile[str], wire)
        async with stdio_server(file, file) as (requests, answers):
            await core.run(requests, answers, core.create_initialization_options())
    return wire.write_error
