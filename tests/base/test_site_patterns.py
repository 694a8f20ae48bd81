"""A site's own pattern matches as it did, and cannot hang a command."""

import re

import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.user_files import read_model
from bwhy_tools.checks.inside.counters import load_catalogue
from bwhy_tools.checks.site_checks import load_site_checks
from bwhy_tools.commands.rules import RuleFile
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.catalogue import FailureCatalogue

# Years of work for an engine that backtracks.
SLOW, LINE = "^(?P<done>a|a|aa)+$", "a" * 80 + "!"


def license_message(path, pattern):
    path.write_text(f"[[message]]\npattern = '{pattern}'\nmeaning = 'waiting'")
    return Messages([path]).read


def progress_counter(path, pattern):
    path.write_text(f"[[counter]]\nid = 'own'\npattern = '{pattern}'")
    return load_catalogue([path])[0].pattern.search


def site_check(path, pattern):
    path.write_text(f"[[check]]\nstate = 'running'\nsummary = 's'\nfix = 'f'\nlog = '{pattern}'")
    return load_site_checks([path])[0].log.search


def failure_kind(path, pattern):
    path.write_text(
        f"[[kind]]\nid = 'own'\nsummary.en = 's'\nfix.en = 'f'\npatterns = ['{pattern}']"
    )
    catalogue = FailureCatalogue([path])
    return lambda line: catalogue.label(line).kind


def allowed_command(path, pattern):
    path.write_text(f"[programs.own]\noperands = 'words'\nword = '(?i){pattern}'")
    return read_model(path, RuleFile).programs["own"].word.fullmatch


@pytest.mark.parametrize(
    "load", [license_message, progress_counter, site_check, failure_kind, allowed_command]
)
def test_a_slow_pattern_is_stopped_and_named_and_still_reads_other_lines(load, tmp_path):
    read = load(tmp_path / "site.toml", SLOW)
    with pytest.raises(BwhyError, match=re.escape(f"{SLOW} took too long")):
        read(LINE)
    assert read("AAA")
    assert not read("b")


def test_many_lines_that_are_each_a_little_slow_are_stopped_too(tmp_path):
    read = site_check(tmp_path / "site.toml", SLOW)
    with pytest.raises(BwhyError, match="took too long"):
        list(map(read, ["a" * 10 + "!"] * 1_000_000))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"(?<!no )seat (?=\d)(\d)\1", "no seat 11, SEAT 22"),
        (r"\${e} x{2}y{,2}", "a ${e} xxy"),
        (r"a{d}b{s<=1}", "a{d}b{s<=1}"),
        (r"[{}]\N{DIGIT ONE}(?>a+)b++", "{1aabb"),
        (r"(?-i:Wait) 许可\b", "wait 许可 Wait 许可"),
    ],
)
def test_a_pattern_means_what_it_does_to_re(pattern, text, tmp_path):
    found = site_check(tmp_path / "site.toml", pattern)(text)
    assert found.span() == re.search(pattern, text, re.I).span()
