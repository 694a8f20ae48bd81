"""Running the real inspector."""

import subprocess
import time

import pytest

from bwhy_tools.node.inspection import parse_inspection
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.node.inspector import procfs


def until(test):
    deadline = time.monotonic() + 10
    while not test():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def state(pid):
    return procfs.stat(f"/proc/{pid}").state


def output_of(*roots, seconds=0.4, stacks=False, **more):
    request = InspectionRequest(roots=roots, seconds=seconds, stacks=stacks, **more)
    return subprocess.run(request.argv("node1"), capture_output=True, text=True, timeout=30).stdout


def inspect(*roots, **more):
    return parse_inspection(output_of(*roots, **more))


def needs_ptrace(inspection):
    if any(gap.reason in ("denied", "missing") for gap in inspection.gaps):
        pytest.skip("this host forbids ptrace, or lacks a tracer")
