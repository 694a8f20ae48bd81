"""The excerpt in each README is what the demo prints."""

import os
import re
import subprocess

import pytest

from support.cases import ROOT
from support.cluster import BWHY


@pytest.mark.parametrize(("page", "language"), [("README.md", "en"), ("README.zh.md", "zh")])
def test_the_excerpt_is_printed_by_the_demo(page, language):
    [excerpt] = re.findall(r"(?s)```text\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    command = [*BWHY, "demo", "--lang", language]
    printed = subprocess.check_output(command, env=os.environ | {"COLUMNS": "80"}).decode()
    lines = {line.rstrip() for line in printed.splitlines()}
    assert set(excerpt.splitlines()) - lines == {"..."}
