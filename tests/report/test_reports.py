"""Reports in both languages, and outside text that must stay text."""

import io
import json
import os
import re
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console, Group

from bwhy_tools.base.settings_files import placeholders
from bwhy_tools.base.wording import Wording, bundled_texts
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.report import markdown, terminal
from bwhy_tools.report.wrapping import Prose
from bwhy_tools.results.diagnosis import Diagnoses
from support.cases import ROOT, load_case
from support.cluster import BWHY, run_bwhy
from support.incident import Incident, diagnose, feature

FILES = {"report.md", "sweep.json", "top.json", "triage.json", "progress.toml"}
TOPICS = {f"{name}.{variant}" for name, cause in CAUSES.items() for variant in cause.options}
HOSTILE = "\x1b[2J\x1b]0;t\x07[bold red]x[/] ``` <img src=x> ![a](http://e) **b** \u202e{job}"


def test_demo_has_the_shape_of_the_report_and_is_labelled():
    done = run_bwhy("demo")
    assert "recording" in done.stderr
    headings = ["Stuck or slow job report", "Running for", "1. Root cause", "2. Fix now", "Options"]
    assert [line for line in headings if f"\n{line}" not in f"\n{done.stdout}"] == []
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_language_follows_the_locale_unless_it_is_given():
    env = os.environ | {"LANG": "zh_CN.UTF-8"}
    assert "一、根因分析" in run_bwhy("demo", env=env).stdout
    assert "1. Root cause" in run_bwhy("demo", "--lang", "en", env=env).stdout


def test_options_may_come_before_the_command():
    assert json.loads(run_bwhy("--lang", "zh", "--json", "demo").stdout)["cause"] == "license-wait"


def test_a_reader_that_has_left_causes_no_complaint():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*BWHY, "skills"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


def shown(renderable, width):
    console = Console(width=width, file=io.StringIO())
    console.print(Group(renderable), crop=False)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [30, 80])
def test_a_long_command_can_be_pasted_as_it_is_shown(width):
    actions = diagnose(load_case("lsf/vl-038")).actions
    [trace] = [each for each in actions if each.kind == "trace"]
    pasted = shown(terminal.menu([trace], Wording()), width).partition("$ ")[2]
    assert len(pasted.splitlines()) > 1
    assert shlex.split(pasted.replace("\\\n", "")) == trace.commands[0]


def test_chinese_fills_its_lines_and_keeps_names_and_punctuation_whole():
    lines = shown(Prose("已用 4 个席位，作业仍在Running状态。"), 14).splitlines()
    assert [line.rstrip() for line in lines] == ["已用 4 个席", "位，作业仍在", "Running状态。"]


def test_seats_of_different_ages_are_given_the_oldest_as_a_bound():
    seats = feature("Pro", 2, ["bo ws1", "bo ws1"]).replace("9:00", "11:00", 1)
    diagnosis = Incident().output("Waiting for license Pro\n").licenses(seats).diagnose()
    assert "bo on ws1 (2 for up to 3 h 0 min)" in " ".join(e.text for e in diagnosis.evidence)


def test_verbose_adds_the_sources():
    assert "[lmstat -a -c 27000@lic01]" in run_bwhy("demo", "-v").stdout
    assert "(`lmstat -a -c 27000@lic01`)" in run_bwhy("demo", "-v", "--markdown").stdout


def test_both_languages_have_the_same_texts_with_the_same_placeholders():
    english, chinese = bundled_texts("en"), bundled_texts("zh")
    assert {key: placeholders(text) for key, text in english.items()} == {
        key: placeholders(text) for key, text in chinese.items()
    }


def test_every_text_that_the_code_names_exists():
    texts = bundled_texts("en")
    groups = "|".join({key.partition(".")[0] for key in texts})
    sources = [
        *ROOT.glob("tools/**/*.py"),
        *ROOT.glob("agent/**/*.py"),
        *ROOT.glob("tools/**/*.j2"),
    ]
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(rf'"((?:{groups})\.[\w-]+)"', code)) - FILES
    assert len(named) > 150
    assert named - texts.keys() - TOPICS == set()


def hostile_incident():
    return Incident(name=HOSTILE).output(f"Segmentation fault {HOSTILE}\n")


@pytest.mark.parametrize("command", [["diagnose", "-v"], ["job"], ["diagnose", "--json"]])
def test_logs_and_names_cannot_steer_the_terminal(tmp_path, command):
    path = tmp_path / "incident.json"
    path.write_text(json.dumps(hostile_incident().document()))
    printed = run_bwhy(*command, "--replay", path, env=os.environ | {"COLUMNS": "200"}).stdout
    assert not set(printed) & set("\x1b\x07\u202e")
    assert "[bold red]x[/]" in printed


def test_logs_and_names_cannot_break_out_of_markdown():
    text = markdown.report(hostile_incident().diagnose(), Wording(), verbose=True)
    html = MarkdownIt().render(text)
    assert set(re.findall(r"<(\w+)", html)) <= {"h2", "h3", "p", "ul", "ol", "li", "strong", "code"}
    plain = Incident().output("Segmentation fault\n").diagnose()
    assert html.count("<strong>") == markdown.report(plain, Wording(), verbose=True).count("**") / 2


@given(st.text("ab_*`[]()<>!#&;\\-+=|~: \n1", max_size=40))
def test_escaped_text_renders_as_itself(text):
    [inline] = MarkdownIt().enable("strikethrough").parseInline(markdown.escape(text))
    assert {child.type for child in inline.children} <= {"text"}
    assert "".join(child.content for child in inline.children) == " ".join(text.split())


@given(st.text("a`~\n", max_size=30))
def test_a_code_block_cannot_be_closed_from_inside(text):
    assert [token.type for token in MarkdownIt().parse(markdown.code_block(text))] == ["fence"]


def test_worst_case_still_fits_a_tool_result():
    crowd = [f"{'user' * 30}{number} {'host' * 30}" for number in range(500)]
    incident = Incident(name="n" * 5000).output("Waiting for license Pro " + "*" * 9000 + "\n")
    diagnosis = incident.licenses(feature("Pro", 500, crowd)).diagnose()
    result = Diagnoses(diagnoses=[diagnosis], total=1, errors=[])
    text = markdown.report_for_model(result, Wording())
    assert len(text) <= 3000
    assert "`bkill 7`" in text


@pytest.mark.parametrize("language", ["en", "zh"])
def test_lines_that_say_nothing_are_left_out_of_a_report_and_stay_in_its_json(language):
    wording = Wording(language)
    diagnosis = diagnose(load_case("lsf/vl-009"), language)
    [trend], [advice] = diagnosis.trend, diagnosis.prevention

    def shown(verbose):
        console = Console(width=400, file=io.StringIO())
        console.print(terminal.report(diagnosis, wording, verbose=verbose))
        return console.file.getvalue()

    assert diagnosis.cause == "healthy"
    assert [line for line in (trend, advice) if line in shown(verbose=False)] == []
    assert trend in shown(verbose=True)
