"""Every regular expression in the product is proved to take linear time."""

import re
from functools import cache
from math import inf

import pytest

from bwhy_tools.schedulers.lsf.long_format import _name_pattern
from bwhy_tools.schedulers.slurm.output import name_pattern
from support import regex_census
from support.cases import ROOT
from support.regex_growth import growth
from support.thorough import some

pytestmark = pytest.mark.xdist_group("patterns")

# By file and function, what fills the parts of a pattern that are known only at run time.
BUILT_AT_RUN_TIME = {
    ("base/patterns.py", "any_of"): "its callers' patterns",
    ("base/patterns.py", "_compiled"): "its callers' patterns",
    ("base/site_patterns.py", "__init__"): "a site's pattern, which `re` only checks",
    ("inspector/shells.py", "_dash_value"): "a variable's name",
    ("slurm/dropped_elements.py", "_output_names"): "a job's id",
    ("slurm/dropped_elements.py", "_with_any_index"): "numbers with escaped text between",
    ("failure/patterns.py", "checked"): "a pattern that is only checked",
    ("failure/reader.py", "_settle_counts"): "a number",
    ("logs/find.py", "_named_in_command"): "a variable's name",
    ("logs/find.py", "_not_of_other_jobs"): "a pattern of output names, tested below",
    ("logs/owners.py", "is_anothers_output"): "a pattern of output names, tested below",
    ("node/ps.py", "parse_ps"): "one cell for each column, with blanks between",
    ("lsf/requests.py", "_within_conventions"): "a fixed start",
    ("slurm/limits.py", "_field"): "a field's name",
    ("slurm/limits.py", "_braces"): "a field's name",
    ("slurm/limits.py", "add"): "the name of one of Slurm's reasons",
    ("site/replay.py", "_what_is_asked"): "a command's gist",
    ("service/read_file.py", "_pattern"): "a caller's, only compiled",
    ("inspector/file_parts.py", "read_on_this_host"): "a caller's, in a process under an alarm",
    ("guards/figures.py", "_has_name"): "an escaped name",
    ("bwhy_evals/disturb.py", "replaced"): "escaped names",
}
# These would be quadratic on a text that they are never given.
NEVER_GIVEN_ITS_SLOW_TEXT = {
    ("lsf/output.py", "^Sender: "): "the text is cut at the last report's end",
    ("lsf/queue_tables.py", "^Begin Limit"): "LSF closes every block that it prints",
}


@cache
def uses():
    return list(dict.fromkeys([*regex_census.in_source(), *regex_census.in_data()]))


def short_name(use):
    return "/".join(use.file.split("/")[-2:])


def allowed_power(use):
    excuses = NEVER_GIVEN_ITS_SLOW_TEXT
    return 1 + any(file == short_name(use) and part in use.source for file, part in excuses)


def test_every_pattern_takes_linear_time():
    """Bound a repeat (`.{0,200}`), or stop it starting inside its own run (`(?<!\\d)\\d++`)."""
    slow = [
        f"{use.file}, {use.function}: n^{found.power} on {found.repeated!r} * n: {use.source}"
        for use in some(uses(), lambda use: use.source)
        if (found := growth(use.source, use.flags, use.method)).power > allowed_power(use)
    ]
    assert not slow, "\n".join(slow)


def test_every_pattern_that_is_built_at_run_time_is_accounted_for():
    built = {(short_name(use), use.function) for use in uses() if use.has_holes}
    assert built - BUILT_AT_RUN_TIME.keys() == set()


def test_no_pattern_is_compiled_where_the_census_does_not_look():
    """It knows `re.NAME(...)`, and no other name for it."""
    renamed = re.compile(
        r"^\s*(?:from re import (?!_parser\b)|import re as|import regex|from regex )", re.M
    )
    files = [module.file for module in regex_census.modules()]
    found = [file for file in files if renamed.search((ROOT / file).read_text("utf-8"))]
    assert found == ["tools/bwhy_tools/base/site_patterns.py"]


def test_the_census_finds_patterns_in_tables_in_functions_and_in_data():
    for file, part in [
        ("base/secret_rules.py", "PRIVATE KEY"),
        ("base/secret_rules.py", "proxy-"),
        ("logs/signs.py", "no route to host"),
        ("data/progress.toml", "(?P<done>"),
        ("causes/pending.toml", "submitted"),
    ]:
        assert any(short_name(use) == file and part in use.source for use in uses()), part


@pytest.mark.parametrize("name", ["a.%J.%I.out", "%J%I%J1%I", "%J_%I_%J_%I_%J_", "%j-%a-%j.x"])
def test_a_pattern_made_from_the_name_of_a_jobs_output_is_linear(name):
    for source in filter(None, [_name_pattern(name), name_pattern(name)]):
        assert growth(source, method="fullmatch").power == 1


@pytest.mark.parametrize(
    ("source", "power"),
    [
        (r"(?:[\^~]+ *)+$", inf),
        (r"(a+)+b", inf),
        (r"^(a|aa)*$", inf),
        (r"^(?:\w+\s?)*$", inf),
        (r"^(?:\d|\w\w|\w)+!", inf),
        (r"^(?:a*b*)*c", inf),
        (r"(?i)^(?:ab|AB.?)+$", inf),
        (r"^(?:\w+ ?){1,40}$", inf),
        (r"^(?=(?:a+)+b)", inf),
        (r"^(?>(?:a+)+b)", inf),
        (r"^(?:[一-鿿]+\w)+$", inf),
        (r"a.*b.*c", 3),
        (r"^\s*\d* *\|", 2),
        (r"\s+$", 2),
        (r"\w++:", 2),
        (r"error.*failed", 2),
        (r"a(?!.*b)", 2),
        (r"a(?:.*b)?", 2),
        (r"(?m)^\s*x", 2),
        (r"\w+", 1),
        (r"\b\w+:", 1),
        (r"(?<!\s)\s++$", 1),
        (r"^(?:[\^~]++ *+)+$", 1),
        (r"error.{0,200}failed", 1),
        (r"^(?>.*?a).*b", 1),
        (r'"(?:[^"\\]|\\[^"])*"', 1),
    ],
)
def test_the_analyser_knows_planted_patterns(source, power):
    assert growth(source).power == power
