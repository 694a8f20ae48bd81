"""`read_file` through MCP, on a small log and on a large one, through the inspector."""

import subprocess
import tempfile
import time
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from support.cluster import BWHY

WANTED = {"ends": {}, "tail": {"tail": 40}, "grep": {"grep": "fatal|denied"}}


def _write(path, megabytes):
    block = "".join(f"step {number} placed cell u{number % 977}\n" for number in range(35_000))
    with path.open("w") as file:
        file.writelines([block] * megabytes + ["Fatal: no route\n"])


async def _time_reads(folder):
    server = StdioServerParameters(command=BWHY[0], args=[*BWHY[1:], "serve"])
    with subprocess.Popen(["sleep", "900"], cwd=folder) as job:
        async with Client(server) as client:
            for name in ("small.log", "large.log"):
                for what, wanted in WANTED.items():
                    start = time.perf_counter()
                    arguments = {"job": f"pid/{job.pid}", "path": name, **wanted}
                    text = (await client.call_tool("read_file", arguments)).content[0].text
                    seconds = time.perf_counter() - start
                    print(f"read_file {name} {what}: {seconds:.2f} s, found: {'Fatal' in text}")
        job.kill()


def job_files():
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder) / "small.log", 1)
        _write(Path(folder) / "large.log", 1000)
        anyio.run(_time_reads, folder)
