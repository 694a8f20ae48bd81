"""Running `bwhy` in a fork of a process that has done its imports, which take most of a run."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from multiprocessing import connection, forkserver
from pathlib import Path
from unittest.mock import patch

from bwhy_agent.cli import load_command_line

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["support.preloaded"])
# Starting one process reads the exit status of the others, which can be read only once.
_STATUSES = threading.Lock()


def start_warm(arguments, env, stdin, stdout, stderr):
    """The three streams are paths."""
    process = _FORKS.Process(target=_main, args=(arguments, dict(env), (stdin, stdout, stderr)))
    with _STATUSES:
        start_forkserver()
        process.start()
    return process


@cache
def start_forkserver():
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()


def run_warm(arguments, env):
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "out"), Path(folder, "err")
        process = start_warm(arguments, env, os.devnull, *outputs)
        connection.wait([process.sentinel], 90)
        with _STATUSES:
            status = process.exitcode
            process.kill()
        texts = [path.read_text(encoding="utf-8") for path in outputs]
    assert status is not None, f"stuck after: {texts}"
    return subprocess.CompletedProcess(arguments, status, *texts)


def _main(arguments, env, paths):
    for descriptor, path in enumerate(paths):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOCTTY), descriptor)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv, sys.stdin = ["bwhy", *arguments], os.fdopen(0, closefd=False)
    load_command_line()()
