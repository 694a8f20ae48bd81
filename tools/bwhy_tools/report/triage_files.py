"""A triage as a file: one HTML page in the sweep's style, or JUnit XML for a CI server."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import Wording, command_line, first_few, printable, say
from bwhy_tools.report import triage as text
from bwhy_tools.report.html import render
from bwhy_tools.results.triage import Triage

MAX_ID_CHARS = 1200
MAX_TESTS = 100


def page(triage: Triage, notice: str | None, wording: Wording) -> str:
    return render(
        "triage.html.j2",
        notice,
        wording,
        triage=triage,
        headline=text.headline(triage, wording),
        remarks=text.remarks(triage, wording, text.FULL),
        parts=text.PARTS,
        part_of=text.part_of,
        title_of=lambda part, groups: text.title_of(part, groups, triage, wording),
        fixed_title=text.fixed_title(triage, wording),
        tests_of=lambda group: text.tests_of(group, MAX_TESTS, wording),
        example=text.example,
        liability=lambda group: text.liability(group, wording),
        members=lambda group: text.members(group.jobs, group.count, MAX_ID_CHARS, wording),
        first_few=first_few,
        command_line=command_line,
    )


def junit(
    triage: Triage, passed: Sequence[str], seconds: Mapping[str, float], wording: Wording
) -> str:
    """The design's faults are failures. What kept a test from its verdict is an error."""
    suite = Element("testsuite", name="bwhy triage", tests=str(triage.total))
    tests = {each.job: each for group in triage.groups for each in group.tests}

    def add(jobs: Sequence[str], tag: str | None, body: str = "", **attributes: str) -> None:
        for job in jobs:
            case = SubElement(suite, "testcase", name=_xml(job), classname="regression")
            if job in tests:
                named = SubElement(case, "properties")
                for key, value in (("test", tests[job].test), ("seed", tests[job].seed)):
                    named.extend(
                        [Element("property", name=key, value=_xml(value))] if value else []
                    )
            if job in seconds:
                case.set("time", f"{seconds[job]:.0f}")
            if tag:
                cleaned = {name: _xml(value) for name, value in attributes.items()}
                SubElement(case, tag, cleaned).text = _xml(body)

    add([mask_secrets(printable(each)) for each in passed], None)
    for group in triage.groups:
        tag = "failure" if text.section_of(group) in ("design", "unknown") else "error"
        quote = wording(say("triage.for_example", place=text.example(group))) if group.line else ""
        body = [text.liability(group, wording), quote, group.line, group.fix]
        kind = group.kind or group.blame or "unknown"
        add(group.jobs, tag, "\n".join(filter(None, body)), message=group.signature, type=kind)
    for other in triage.unfinished_groups:
        add(other.jobs, "skipped", message=other.summary)
    for other in triage.unread_groups:
        add(other.jobs, "error", message=other.summary, type="unread")
    for tag, name in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
        suite.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    root = Element(
        "testsuites", {name: value for name, value in suite.items() if name != "skipped"}
    )
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _xml(value: str) -> str:
    return re.sub("[\ufffe\uffff]", "", printable(value))
