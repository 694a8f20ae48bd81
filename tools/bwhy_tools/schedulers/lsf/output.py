"""Reading a job's -o file, and what `bpeek` prints.

<< output from stdout >>
...
<< output from stderr >>
...
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from bwhy_tools.facts.files import Log
from bwhy_tools.site import TAIL_BYTES, Output

# bpeek prints stdout first, so a long stderr needs room if the end of stdout is to survive.
MAX_PEEK_BYTES = 16 * TAIL_BYTES

_STDOUT_BANNER = "<< output from stdout >>\n"
_STDERR_BANNER = "<< output from stderr >>\n"


def split_streams(result: Output) -> list[Log]:
    # What a bpeek that was cut off has printed is not the end of the output.
    if result.exit != 0:
        raise replace(result, dropped_bytes=0).failure()
    # Volclava can print the banner after the text that it heads.
    text = result.stdout.replace(_STDOUT_BANNER, "", 1)
    stdout, has_stderr, stderr = text.rpartition(_STDERR_BANNER)
    if not has_stderr:
        return [_log("stdout", text, result, result.dropped_bytes)]
    return [
        _log("stdout", stdout.removesuffix("\n"), result, result.dropped_bytes),
        _log("stderr", stderr, result, 0),
    ]


def _log(name: str, text: str, result: Output, dropped: int) -> Log:
    size = len(text.encode()) + dropped
    return Log(name, result.source, text[-TAIL_BYTES:], size, result.at)


_REPORT_END = re.compile(
    r"^The output \(if any\) (?P<place>follows:|is above this job summary\.)\n", re.M
)
_REPORT = re.compile(
    rf"(?:^-{{20,}}\n)?^Sender: .*\nSubject: Job (?P<job>[\d\[\]]+)(?s:.*?){_REPORT_END.pattern}",
    re.M,
)
_POSTSCRIPT = re.compile(r"^PS:\n\s*(?:Read|Fail|Unable).*\n?", re.M)


class _Piece(NamedTuple):
    text: str
    lines_before: int


def without_reports(text: str, job_id: str) -> str:
    """Keep what the job printed. LSF adds a report to the -o file, and so do earlier jobs."""
    return _POSTSCRIPT.sub("", _piece_of(text, job_id).text)


def lines_before_output(text: str, job_id: str) -> int:
    return _piece_of(text, job_id).lines_before


def _piece_of(text: str, job_id: str) -> _Piece:
    by_job, unreported = _pieces_in(text)
    return by_job.get(job_id, unreported)


# All the elements of an array may share one file.
@lru_cache(maxsize=1)
def _pieces_in(text: str) -> tuple[dict[str, _Piece], _Piece]:
    """Return the latest output of each job, and what no report accounts for."""
    # Past the last report's end, each opening would be followed to the end of the text in vain.
    last_end = max((end.end() for end in _REPORT_END.finditer(text)), default=0)
    reports = list(_REPORT.finditer(text, 0, last_end))
    starts = [0, *(report.end() for report in reports)]
    ends = [*(report.start() for report in reports), len(text)]
    lines = accumulate((text.count("\n", *span) for span in pairwise(starts)), initial=0)
    pieces = [_Piece(text[start:end], n) for start, end, n in zip(starts, ends, lines, strict=True)]
    by_job = {
        report["job"]: pieces[position + (report["place"] == "follows:")]
        for position, report in enumerate(reports)
    }
    is_reported = reports and reports[-1]["place"] == "follows:"
    return by_job, _Piece("", 0) if is_reported else pieces[-1]
