"""Which test a run was, and with which seed, from its log, its command or its path."""

import posixpath
from typing import NamedTuple

from bwhy_tools.base.patterns import Pattern, any_of

_TEST = any_of(
    r"\brunning test:? ([a-z]\w{0,100}+)(?:\.\.\.| with|,| seed|$)",
    r"(?:UVM_TESTNAME|\btest(?:_?name|case)?)=\"?([a-z_]\w{0,100})",
    r"--test(?:name)? ([a-z_]\w{0,100})",
)
_SEED = Pattern(
    r"(?<![a-z])(?:sv)?seed(?: (?:used|value|is|set (?:from command line|randomly[a-z ]{0,30})))?"
    r"[ :=]{1,4}(-?\d{1,20})\b"
)
_CLUES = ("seed", "running test", "testname", "test=", "--test")
# smoke.4711, smoke_seed4711 and 0.smoke.4711
_IN_A_PATH = Pattern(
    r"^(?:\d+\.)?([a-z][\w-]{0,100}?)(?:\.|[._-]seed[_=-]?|_s(?=\d{3}))(\d{1,80})$"
)


class RunName(NamedTuple):
    test: str | None = None
    seed: str | None = None

    def filled_from(self, other: "RunName") -> "RunName":
        return RunName(self.test or other.test, self.seed or other.seed)


def named_in(text: str) -> RunName:
    lowered = text.lower()
    clues = [clue for clue in _CLUES if clue in lowered]
    lines = (
        [line[:2000] for line in text.split("\n") if any(clue in line.lower() for clue in clues)]
        if clues
        else []
    )
    tests = ("".join(found.groups("")) for found in map(_TEST.search, lines) if found)
    seeds = (found[1] for found in map(_SEED.search, lines) if found)
    return RunName(next(tests, None), next(seeds, None))


def named_by_path(path: str) -> RunName:
    folder, name = posixpath.split(path)
    for part in (name.partition(".log")[0].partition(".out")[0], posixpath.basename(folder)):
        if found := _IN_A_PATH.search(part):
            return RunName(found[1], found[2])
    return RunName()
