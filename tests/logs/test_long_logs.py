"""A cause is found wherever it lies in a long log or a long line."""

import io
import random

import pytest

from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.logs.failure.reader import FailureReader

CATALOGUE = FailureCatalogue()
READER = FailureReader(CATALOGUE, Messages(()))
FULL = "cp: error writing 'a.db': No space left on device"


def digest(content):
    return READER.digest("run.log", io.BytesIO(content)).decode()


@pytest.mark.parametrize(
    "kind", [k for k in CATALOGUE.kinds.values() if not k.in_stack], ids=lambda kind: kind.id
)
def test_every_bundled_kind_is_kept_far_from_the_end(kind):
    for sample in kind.samples:
        assert sample in digest(f"{sample}\n".encode() + b"next\n" * 2000)


def test_every_word_of_trouble_is_sought_however_far_from_the_end_of_a_varied_log():
    rng = random.Random(0)
    varied = "".join("".join(rng.choices("ghijk ", k=99)) + "\n" for _ in range(10_000)).encode()
    crash = "run.sh: line 4: 77 Segmentation fault ./sim"
    assert crash in digest(f"{crash}\n".encode() + varied * 72)


@pytest.mark.parametrize("filling", [300, 3000, 900_000])
def test_an_error_in_the_middle_of_a_long_line_is_read(filling):
    dots = ". " * filling
    verdict = READER.read(digest(f"start\n{dots}{FULL} {dots}\n".encode()))
    assert (verdict.outcome, verdict.cause.kind.id, verdict.cause.number) == (
        *("failed", "no-space", 2),
    )


def test_an_error_that_a_progress_bar_drew_over_is_read():
    verdict = READER.read(f"start\n10%\r20%\r{FULL}\r30%\r40%\n")
    assert (verdict.outcome, verdict.cause.line, verdict.cause.number) == ("failed", FULL, 2)


@pytest.mark.parametrize("steps", [3, 300_000])
def test_lines_that_end_in_a_carriage_return_alone_keep_their_numbers(steps):
    content = b"copying\r" * steps + f"{FULL}\rmake: *** [Makefile:3: all] Error 1\r".encode()
    cause = READER.read(digest(content)).cause
    assert (cause.line, cause.number) == (FULL, steps + 1)
