"""How bwhy ends on a signal, and when its output has nowhere to go."""

import json
import os
import signal
import subprocess
from subprocess import PIPE

import pytest

from support.cluster import BWHY, wait_until

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def message(method, **fields):
    return json.dumps({"jsonrpc": "2.0", "method": method, **fields}) + "\n"


OPENING = message("initialize", id=1, params=HELLO) + message("notifications/initialized")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_stdio_server_and_removes_its_probe(cluster, number):
    submitted = "Job <99> is submitted to queue <normal>.\n"
    cluster.incident.process("S", "-").answer(cluster.incident.ps_argv, submitted, exit=None)
    call = message("tools/call", id=2, params={"name": "diagnose_job", "arguments": {"job": "7"}})
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "text": True}
    with subprocess.Popen([*BWHY, "serve"], env=cluster.install(), **pipes) as server:
        server.stdin.write(OPENING + call)
        server.stdin.flush()
        wait_until(lambda: (cluster.bin / "hanging").exists())
        server.send_signal(number)
        assert server.wait(timeout=10) == 128 + number
        assert server.stderr.read() == ""
    assert ["bkill", "99"] in cluster.calls("bkill")


def redirected(redirection, *arguments):
    argv = ["sh", "-c", f'exec "$@" {redirection}', "sh", *BWHY, *arguments]
    return subprocess.run(argv, input=OPENING, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("redirection", "command"),
    [(">/dev/full", "skills"), (">/dev/full", "serve"), (">&-", "skills"), (">&- <&-", "demo")],
)
def test_a_full_or_closed_stdout_gives_one_sentence(redirection, command):
    done = redirected(redirection, command)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("bwhy: The output could not be written: ")


def test_a_closed_stderr_stops_nothing():
    done = redirected("2>&-", "skills")
    assert (done.returncode, bool(done.stdout)) == (0, True)


def test_the_stdio_server_ends_in_silence_when_its_reader_has_left():
    reading, writing = os.pipe()
    os.close(reading)
    with subprocess.Popen([*BWHY, "serve"], stdin=PIPE, stdout=writing, stderr=PIPE) as server:
        os.close(writing)
        server.stdin.write(OPENING.encode())
        server.stdin.flush()
        assert server.wait(timeout=20) == 128 + signal.SIGPIPE
        assert server.stderr.read() == b""
