"""Names the frames of a snapshot, with eu-stack, while the process runs on."""

import os
import re

from . import programs
from .procfs import Json

MAX_FRAMES = 48
_FRAME = re.compile(r"#\d+ +0x[0-9a-f]+ ?(.*)")
_ADDRESS = re.compile(r"^#\d+ +(0x[0-9a-f]+)", re.M)
_OUTERMOST = re.compile(r"^_start$|libc_start_main|start_thread|clone3?$")
_SOURCE = re.compile(r" {4}([^:]+):(\d+)")


def unwind(core: bytes, seconds: float) -> tuple[list[Json], int | None]:
    """Return the frames and, if the stack goes on, the last one's address. Raises ToolFailed."""
    with os.fdopen(os.memfd_create("core"), "wb") as file:
        file.write(core)
        file.flush()
        words = [programs.find("eu-stack"), "-m", f"-n{MAX_FRAMES}"]
        words.append(f"--core=/proc/self/fd/{file.fileno()}")
        # The source lines of a large program can take more memory than a tool may have.
        for with_lines in (["-s"], []):
            status, output = programs.run([*words, *with_lines], seconds, pass_fds=[file.fileno()])
            if frames := parse_frames(output):
                is_cut = len(frames) < MAX_FRAMES and not _is_whole(frames)
                return frames, int(_ADDRESS.findall(output)[-1], 16) if is_cut else None
    raise programs.failure("eu-stack", status, output)


def _is_whole(frames: list[Json]) -> bool:
    """Without debug symbols, the two frames in which a thread starts have no names."""
    last = frames[-2:]
    is_unnamed = all(not each["function"] and each["module"].startswith("libc") for each in last)
    is_a_thread = is_unnamed and len(frames) > 2
    return is_a_thread or any(_OUTERMOST.search(each["function"]) for each in last)


def parse_frames(output: str) -> list[Json]:
    # #4  0x000055d0c9a1b2f1 main - /home/ann/solver
    #     /home/ann/solver.c:29:13
    frames: list[Json] = []
    for line in output.splitlines():
        if frame := _FRAME.match(line):
            function, _, module = f" {frame[1]}".rpartition(" - ")
            name = function.strip().partition("@")[0]
            frames.append({"function": name[:100], "module": module.rpartition("/")[2].strip()})
        elif frames and (source := _SOURCE.match(line)):
            frames[-1] |= {"file": source[1], "line": int(source[2])}
    return frames
