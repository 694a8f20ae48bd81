import os
import select
import signal
import subprocess
import sys

import pytest


@pytest.fixture
def start(tmp_path):
    """Starts Python on some code, and returns once that has printed a line."""
    started = []
    (tmp_path / "run").mkdir(exist_ok=True)

    def run(code, **variables):
        script = tmp_path / f"program{len(started)}.py"
        script.write_text(f"import fcntl, os, socket, subprocess, time\n{code}\n")
        child = subprocess.Popen(
            [sys.executable, "-S", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            cwd=tmp_path / "run",
            env=os.environ | variables,
            start_new_session=True,
        )
        started.append(child)
        assert select.select([child.stdout], [], [], 20)[0]
        return child.pid

    yield run
    for child in started:
        os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
