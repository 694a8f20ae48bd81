"""The excerpts in both READMEs are what the demos print."""

import os
import re
import subprocess

import pytest

from support.cases import ROOT
from support.cluster import BWHY


@pytest.mark.parametrize(("page", "language"), [("README.md", "en"), ("README.zh.md", "zh")])
def test_each_excerpt_is_printed_by_its_demo(page, language):
    excerpts = re.findall(r"(?s)```text\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    for demo, excerpt in zip(["blocked", "triage"], excerpts, strict=True):
        command = [*BWHY, "demo", demo, "--lang", language]
        printed = subprocess.check_output(command, env=os.environ | {"COLUMNS": "80"}).decode()
        lines = {line.rstrip() for line in printed.splitlines()}
        assert set(excerpt.splitlines()) - lines == {"..."}
