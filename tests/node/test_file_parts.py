"""Which lines of a file are chosen."""

import io
import random
import re

import pytest

from bwhy_tools.node.inspector import file_parts
from bwhy_tools.node.inspector.file_parts import Wanted, part_of


def part(text, **wanted):
    data = text if isinstance(text, bytes) else text.encode()
    search = re.compile(wanted.get("grep", ""), re.I).search
    return part_of(io.BytesIO(data), Wanted(**wanted), search)


def numbered(found):
    return {
        number: line
        for each in found["stretches"]
        for number, line in enumerate(each["lines"], each["first"])
    }


@pytest.mark.parametrize("seed", range(12))
def test_each_line_comes_with_its_true_number_however_it_is_asked_for(seed, monkeypatch):
    monkeypatch.setattr(file_parts, "BLOCK_BYTES", 200)
    monkeypatch.setattr(file_parts, "END_BYTES", 3000)
    chance = random.Random(seed)
    words = ["retry", "step", "", "read a block", "等待"]
    lines = [
        f"{chance.choice(words)} {chance.randrange(3)}" for _ in range(chance.randrange(9, 900))
    ]
    at = chance.randrange(len(lines))
    lines[at] = "Fatal: no such cell"
    text = "\n".join(lines) + chance.choice(["", "\n"])
    near = set(range(max(1, at - 2), min(len(lines), at + 4) + 1))
    for wanted, expected in [
        ({}, {1, len(lines)}),
        ({"tail": 5}, {len(lines)}),
        ({"grep": "FATAL", "margin": 3}, near),
        ({"line": at + 1, "margin": 3}, near),
    ]:
        shown = numbered(part(text, **wanted))
        assert shown == {number: lines[number - 1] for number in shown}
        assert set(shown) == near if "margin" in wanted else expected <= set(shown)


@pytest.mark.parametrize(
    "flood", ["retrying\n", "12:00:{n} try {n} failed\n", "connect\nrefused {n}\nsleeping\n"]
)
def test_the_tail_reaches_back_to_what_came_before_a_flood(flood):
    text = "start\nno route to db3\n" + "".join(flood.format(n=n) for n in range(9000))
    found = part(text, tail=30)
    assert numbered(found)[2] == "no route to db3"
    assert found["stretches"][-1]["follows_repeats"]
    assert max(numbered(found)) == found["line_count"] == text.count("\n")


def test_a_short_file_keeps_lines_that_differ_only_in_numbers():
    text = "".join(f"port{n} = {5000 + n}\n" for n in range(60))
    assert len(numbered(part(text))) == 60


def test_the_one_line_whose_number_is_not_the_usual_one_is_not_folded_away():
    text = "".join(f"test_{n} exit code {139 if n == 77 else 0}\n" for n in range(200))
    shown = numbered(part(text))
    assert (shown[78], len(shown) < 20) == ("test_77 exit code 139", True)


@pytest.mark.parametrize(
    "text", ["\ufeffERROR disk failed\n", "ERROR disk failed\r\n", "ERROR disk failed\r 10%\n"]
)
def test_a_match_is_found_and_shown_however_its_line_starts_and_ends(text):
    assert numbered(part(text, grep="^error|failed$"))[1] == "ERROR disk failed"


def test_a_search_with_a_tail_gives_the_last_matches():
    found = part("".join(f"step {n}\nnote\n" for n in range(300)), grep="step", tail=2)
    assert list(numbered(found).values()) == ["step 298", "step 299"]


def test_a_rare_match_is_not_lost_among_a_million_alike():
    noise = "".join(f"error: retry {n}\n" for n in range(20_000))
    found = part(f"{noise}error: disk gone\n{noise}", grep="error")
    assert (found["matches"], list(numbered(found))) == (40_001, [*range(1, 31), 20_001, 40_001])


def test_an_endless_line_and_a_progress_bar_count_as_one_line_each():
    text = "." * 700_000 + "\n 10%\r 20%\r 35%\r\nerror\n"
    shown = numbered(part(text, grep="error", margin=1))
    assert shown == {2: " 35%", 3: "error"}


def test_a_search_that_runs_out_of_time_says_how_far_it_came(monkeypatch):
    monkeypatch.setattr(file_parts, "SEARCH_SECONDS", 0)
    found = part("fine\n" * 100_000 + "error\n", grep="error")
    assert (found["line_count"], found["matches"]) == (None, 0)
    assert 0 < found["lines_searched"] < 100_000


@pytest.mark.parametrize("wanted", [{}, {"tail": 1}, {"grep": "MIIE"}, {"line": 50_002}])
def test_no_line_of_a_private_key_is_given(wanted):
    text = "fine\n" * 50_000 + "-----BEGIN RSA PRIVATE KEY-----\nMIIEow\n"
    assert part(text, **wanted) == {"kind": "key", "size": len(text)}


def test_text_is_decoded_as_asked_and_a_program_is_no_text():
    assert numbered(part("许可证不足\n".encode("gbk"), grep="许可", encoding="gbk")) == {
        1: "许可证不足"
    }
    assert part(b"\x7fELF\x02\0\0\0\x03")["kind"] == "binary"
    assert numbered(part(b"\0" * 5000 + b"after a hole\n")) == {1: "after a hole"}
