"""The folders that make.py has written, one for each release."""

import json
from pathlib import Path

import pytest

RELEASES = {
    path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("*/stored"))
}
assert RELEASES

each_release = pytest.mark.parametrize("release", RELEASES)


def recorded(release, name):
    return json.loads((RELEASES[release] / f"{name}.json").read_text(encoding="utf-8"))


def stored(release):
    return RELEASES[release] / "stored"


def each_entry(name, argument):
    """Run a test for each key of that file, in each release."""
    keys = [(release, key) for release in RELEASES for key in recorded(release, name)]
    return pytest.mark.parametrize(("release", argument), keys)
