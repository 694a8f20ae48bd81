"""What does not belong to a failure changes no log's cause."""

import random
from pathlib import Path

import pytest

from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.reader import reader_for
from support.tool_logs import TOOLS, work

READER = reader_for(Messages())
FILES = sorted(Path(__file__).parent.glob("*/*.log"))
LOGS = {path.stem: path.read_text(encoding="utf-8") for path in FILES}
LOGS |= {tool.id: tool.failing(work(20)) for tool in TOOLS}
HARMLESS = [
    "INFO: heartbeat {}",
    "[INFO] queue depth is {}",
    "DEBUG polled {} sockets",
    "cache holds {} entries",
    "Warning: slow read of {} ms",
    "checked {} words with 0 errors",
    "",
]
STAMPS = ["", "[10:02:{:02}] ", "2027-03-09 10:02:{:02},120 ", "2027-03-09T10:02:{:02}.1234567Z "]
STAMPS += ["[{:5}.250000] ", "Mar  9 10:02:{:02} "]
RANKS = ["", "0: ", "[rank3]: ", "[1,2]<stderr>:"]
COLOURS = ["{}", "\x1b[31m{}\x1b[0m", "\x1b[1;33m{}\x1b[m\x1b[K"]


def disturbed(text, rng):
    """Give the new log, and the old number of each of its lines."""

    def harmless(kinds, most):
        return [(None, rng.choice(kinds).format(at)) for at in range(rng.randint(0, most))]

    lines = list(enumerate(text.splitlines(), start=1))
    for _ in range(3):
        at = rng.randint(0, len(lines))
        # Only a logger's own lines can be told from the rest of a message that they cut into.
        lines[at:at] = harmless([*HARMLESS[:3], ""], 3)
    lines = [*harmless(HARMLESS, 40), (None, "starting"), *lines, *harmless(HARMLESS, 40)]
    stamp, rank, colour = map(rng.choice, (STAMPS, RANKS, COLOURS))
    written = (stamp.format(rng.randrange(60)) + rank + colour.format(line) for _, line in lines)
    return "\n".join([*written, ""]), [number for number, _ in lines]


@pytest.mark.parametrize("name", LOGS)
def test_harmless_lines_stamps_colours_and_ranks_change_no_cause(name):
    before = READER.read(LOGS[name])
    for seed in range(8):
        text, numbers = disturbed(LOGS[name], random.Random(f"{name} {seed}"))
        after = READER.read(text)
        if before.outcome != "failed":
            assert after.outcome != "failed", text
            continue
        assert after.outcome != "passed", text
        found = numbers[after.cause.number - 1], after.cause.kind, after.cause.message_id
        assert found == (before.cause.number, before.cause.kind, before.cause.message_id), text
