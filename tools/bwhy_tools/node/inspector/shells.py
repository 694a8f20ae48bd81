"""Where a shell stands in its script, and which files its loop tests.

A Bourne shell frees a path the moment that it has tested it, so no breakpoint can show it. Its
script and its variables stay, and are read from its memory while it sleeps.
"""

import os
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from . import namespaces, procfs, symbols
from .excerpts import last_lines
from .processes import Reading
from .procfs import Json, Mapping

BOURNE = ("bash", "dash")
NAMES = (*BOURNE, "tcsh", "csh", "bsd-csh")
MAX_SCRIPT_BYTES = 1 << 19
MAX_SCRIPT_CHARS = 1500
MAX_LINKS = 200
MAX_BUCKETS = 1 << 14
MAX_HEAP_BYTES = 1 << 20
FIRST_OWN_DESCRIPTOR = 10
_LOOP_WORD = re.compile(r"(?:^|[;&]) {0,80}\t{0,20}(do|done)\b", re.M)
_FILE_TEST = re.compile(r"(?<= -[efsdr] )[^\s;]{1,200}")
_VARIABLE = re.compile(r"\$(\w{1,60})|\$\{(\w{1,60})\}")


class Script(NamedTuple):
    file: str  # empty for one that came with `-c`
    line: int | None  # of the command that it waits for
    # Its end is the running command, or the end of the loop around that.
    text: str


def name_of(pid: int) -> str | None:
    """A script's process is named after the script."""
    name = procfs.link(f"/proc/{pid}/exe").rpartition("/")[2]
    return name if name in NAMES else None


def commands_of(pid: int, processes: list[Json]) -> list[str]:
    """Return what a shell may be running, the likeliest first."""
    shell = next(each for each in processes if each["pid"] == pid)
    children = [each for each in processes if each["parent"] == pid]
    commands = [each.get("command", "") for each in children]
    is_waiting = children and all(each["in_background"] for each in children)
    if is_waiting and not shell["in_background"]:
        return ["wait", *commands]
    # One that was caught between two commands of a loop is placed where it spends its time.
    is_between = all(each["name"] == shell["name"] for each in children) and shell["child_faults"]
    return ["sleep"] if is_between and not any(each["age"] > 1 for each in children) else commands


def read_script(pid: int, reading: Reading, child_commands: list[str]) -> Script | None:
    if (name := name_of(pid)) is None:
        return None
    maps = procfs.mappings(pid)
    bash = _Bash(pid, maps) if name == "bash" else None
    file = (bash.source_file() if bash else "") or open_script(reading)
    whole = _text_of(pid, file)
    if not whole or "\0" in whole:
        return None
    places = _places_of(whole, child_commands)
    if bash and (line := bash.line()):
        place, end = _place_in_bash(whole, line, places, bash.is_in_a_function())
    else:
        # The others do not say where they are, but a command that the script has only once does.
        place, end = places[0] if len(places) == 1 else None, len(whole)
    if place is not None:
        end = _end_of_command(whole, place)
    text = last_lines(whole[:end], MAX_SCRIPT_CHARS)

    def value_of(variable: re.Match[str]) -> str:
        wanted = variable[1] or variable[2]
        return (bash.value(wanted) if bash else _dash_value(pid, maps, wanted)) or variable[0]

    # No other variable is read: it may hold a secret.
    line = None if place is None else whole.count("\n", 0, place) + 1
    return Script(file, line, _FILE_TEST.sub(lambda path: _VARIABLE.sub(value_of, path[0]), text))


def tested_files(pid: int, script: Script, folder: str) -> dict[str, str]:
    """Return each path as the script's words give it, with the host's name for it."""
    found = {}
    for quoted in reversed(_FILE_TEST.findall(script.text)):
        name = quoted.replace('"', "").replace("'", "")
        path = os.path.normpath(name if name.startswith("/") else f"{folder}/{name}")
        found[path] = namespaces.host_path(pid, path) if name.startswith("/") else path
    return found


def _text_of(pid: int, file: str) -> str:
    if file:
        return os.fsdecode(procfs.read_at(namespaces.reachable(file), 0, MAX_SCRIPT_BYTES))
    words = procfs.arguments(pid)
    return words[words.index("-c") + 1] if "-c" in words[:-1] else ""


def open_script(reading: Reading) -> str:
    """A shell moves its script to a high descriptor, out of the way of the script's own."""
    files = [each for fd, each in reading.descriptors.items() if fd >= FIRST_OWN_DESCRIPTOR]
    return next(
        (each.target for each in reversed(files) if each.is_on_disk and not each.writes), ""
    )


def _places_of(script: str, child_commands: list[str]) -> list[int]:
    """Find where the script starts one of these: by its whole command line, or by its program."""
    programs = [command.partition(" ")[0].rpartition("/")[2] for command in child_commands]
    for words in filter(None, (*child_commands, *programs)):
        found = re.finditer(rf"(?<![\w.-]){re.escape(words)}(?![\w.-])", script)
        if places := [each.start() for each in found if not _is_in_comment(script, each.start())]:
            return places
    return []


def _is_in_comment(script: str, place: int) -> bool:
    return script[script.rfind("\n", 0, place) + 1 : place].lstrip().startswith("#")


def _place_in_bash(
    script: str, line: int, places: list[int], is_in_a_function: bool
) -> tuple[int | None, int]:
    """bash's line is where a function or a `for` starts, or else where the whole command ends."""
    lines = script.split("\n")
    start, end = (sum(len(each) + 1 for each in lines[:count]) for count in (line - 1, line))
    if is_in_a_function or script[start:end].lstrip().startswith(("for ", "case ")):
        return next((place for place in places if place >= start), None), end
    earlier = [place for place in places if place < end]
    is_running = earlier and (earlier[-1] >= start or _end_of_command(script, earlier[-1]) > start)
    return (earlier[-1] if is_running else None), end


def _end_of_command(script: str, position: int) -> int:
    depth = 0
    for word in _LOOP_WORD.finditer(script, position):
        depth += 1 if word[1] == "do" else -1
        if depth < 0:
            return word.end()
    end = script.find("\n", position)
    return len(script) if end < 0 else end + 1


def _dash_value(pid: int, maps: list[Mapping], name: str) -> str:
    """dash keeps each variable as NAME=VALUE. Where old values lie about too, none is taken."""
    heap = b"".join(
        procfs.memory(pid, each.start, min(each.end - each.start, MAX_HEAP_BYTES))
        for each in maps
        if each.path == "[heap]"
    )
    values = set(re.findall(rb"\0" + name.encode() + rb"=([^\0-\x1f$;]{1,400})\0", heap))
    if len(values) == 1:
        return os.fsdecode(values.pop())
    return "" if values else procfs.variables(pid, [name]).get(name, "")


class _Bash:
    """bash exports its own state for loadable builtins. What cannot be read comes back empty."""

    def __init__(self, pid: int, maps: list[Mapping]):
        self._pid = pid
        program = procfs.link(f"/proc/{pid}/exe")
        first = next((each for each in maps if each.path == program), None)
        self._symbols = symbols.addresses(pid, first) if first else {}

    def line(self) -> int | None:
        return self._word(self._symbols.get("line_number", 0)) & 0xFFFFFFFF or None

    def is_in_a_function(self) -> bool:
        return self._first_of("FUNCNAME") not in ("", "main", "source")

    def source_file(self) -> str:
        name = self._first_of("BASH_SOURCE")
        # Its folder may have changed since, and then the file that it has open must do.
        return namespaces.host_path(self._pid, name) if name.startswith("/") else self._beside(name)

    def _first_of(self, array_name: str) -> str:
        """An array's list starts with an element whose index is -1: {index, value, next}."""
        array = self._value_address(array_name)
        for head in (self._word(array + 8 * field) for field in range(5)):
            if self._word(head) == 2**64 - 1:
                return self._text(self._word(self._word(head + 16) + 8))
        return ""

    def _beside(self, name: str) -> str:
        path = os.path.normpath(f"{namespaces.link(self._pid, 'cwd')}/{name}")
        return path if name and procfs.file_status(namespaces.reachable(path)) else ""

    def value(self, name: str) -> str:
        if name.isdecimal():
            arguments = self._symbols.get("dollar_vars", 0)
            address = self._word(arguments + 8 * int(name)) if len(name) == 1 else 0
        else:
            address = self._value_address(name)
        text = self._text(address)
        return text if text.isprintable() else ""

    def _value_address(self, name: str) -> int:
        # A context is {name, scope, up, down, table}, and a table {buckets, their number}.
        innermost = self._word(self._symbols.get("shell_variables", 0))
        for context in self._linked(innermost, next_at=24):
            table = self._word(context + 32)
            count = min(self._word(table + 8) & 0xFFFFFFFF, MAX_BUCKETS)
            buckets = procfs.memory(self._pid, self._word(table), 8 * count)
            for [first] in struct.iter_unpack("Q", buckets[: len(buckets) // 8 * 8]):
                # An entry is {next, key, variable}, and a variable {name, value}.
                for entry in self._linked(first, next_at=0):
                    if self._text(self._word(entry + 8)) == name:
                        return self._word(self._word(entry + 16) + 8)
        return 0

    def _linked(self, address: int, next_at: int) -> Iterator[int]:
        for _ in range(MAX_LINKS):
            if not address:
                return
            yield address
            address = self._word(address + next_at)

    def _word(self, address: int) -> int:
        return int.from_bytes(procfs.memory(self._pid, address, 8), "little")

    def _text(self, address: int) -> str:
        return os.fsdecode(procfs.memory(self._pid, address, 400).partition(b"\0")[0])
