"""The layout of `bjobs -l`, `bjobs -UF` and `bhist -l`: a header, dated events, then tables.

Job <7>, Job Name <syn>, User <carol>, Project <lyra>, Status <RUN>, Queue <no
                     rmal>, Command <dc_shell -f syn.tcl>
Sat Dec 26 00:42:19: Submitted from host <login01>, CWD </proj/syn>;
Sat Dec 26 00:45:56: Resource usage collected.
                     The CPU time used is 188 seconds.

 RUNLIMIT
 480.0 min of cmp001
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

WRAP_COLUMN = 79

_JOB_START = r" ?Job (?:Id )?<(\d{1,18}(?:\[\d{1,10}\])?)>,"
# A search for a newline is several times as fast as one for "^".
_FIRST_JOB, _NEXT_JOB = re.compile(_JOB_START), re.compile(rf"\n{_JOB_START}")
_ELEMENT = re.compile(r" ?Job (?:Id )?<(\d+)(\[\d+\])>,(?: Job Name <([^<>\n]+)\2(?=>))?")
DATE = r"\w{3} \w{3} +\d\d? \d\d:\d\d(?::\d\d)?(?: \d{4})?"
_EVENT = re.compile(rf"({DATE}): ?(?:\[\d+\] )?(.*)")
_DATE_WITH_YEAR = re.compile(r"^\w{3} \w{3} +\d\d? \d\d:\d\d:\d\d \d{4}:", re.M)


class Event(NamedTuple):
    date: str
    text: str


# The elements that follow one of their array, with the same text: each id, and the name if its own.
Alike = list[tuple[str, str | None]]


@dataclass
class Record:
    job_id: str
    header: str
    alike: Alike
    events: list[Event] = field(default_factory=list)
    other_lines: list[str] = field(default_factory=list)
    estimation: list[str] = field(default_factory=list)  # the lines of that section


def split_blocks(text: str) -> Iterator[tuple[str, str, Alike]]:
    """Yield each job's id and its text. An array's 100,000 waiting elements are read as one."""
    first: tuple[str, str, Alike] | None = None
    first_look = None
    for job_id, block in _blocks(text):
        element = _ELEMENT.match(block) if "[" in job_id else None
        look = element and (element[1], element[3], block[element.end() :])
        if first and element and look == first_look:
            first[2].append((job_id, element[3] and element[3] + element[2]))
            continue
        if first:
            yield first
        first, first_look = (job_id, block, []), look
    if first:
        yield first


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    first = _FIRST_JOB.match(text)
    job_id, start = first and first[1], 0
    for following in _NEXT_JOB.finditer(text):
        end = following.start() + 1
        if job_id:
            yield job_id, text[start:end]
        job_id, start = following[1], end
    if job_id:
        yield job_id, text[start:]


def split_records(text: str) -> Iterator[Record]:
    for job_id, block, alike in split_blocks(text):
        header, *lines = _unwrapped(block)
        record = Record(job_id, header.strip(), alike)
        is_estimation = False
        for line in lines:
            # What that section dates has only been simulated.
            if is_estimation and line.strip() and not line.isupper():
                record.estimation.append(line)
            elif event := _EVENT.match(line):
                record.events.append(Event(event[1], event[2].strip()))
            else:
                record.other_lines.append(line.strip())
                is_estimation = line.strip(" :") == "ESTIMATION"
        yield record


def _unwrapped(block: str) -> list[str]:
    # Exactly this indent is removed: one more blank is data.
    indent = " " * (26 if _DATE_WITH_YEAR.search(block) else 21)
    lines: list[list[str]] = []
    previous, is_usage = "", False
    for line in block.replace("\r\n", "\n").split("\n"):
        if lines and line.startswith(indent):
            # Usage lines only look wrapped. And mail or an editor strips a blank in column 79.
            lost_blank = len(previous.encode()) == WRAP_COLUMN - 1
            lines[-1].append((" " if is_usage or lost_blank else "") + line[len(indent) :])
        else:
            lines.append([line])
            is_usage = "Resource usage collected" in line
        previous = line
    return ["".join(parts) for parts in lines]
