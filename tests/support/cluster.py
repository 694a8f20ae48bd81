"""An incident served by stand-in commands on PATH, with bwhy run as a real process."""

import getpass
import json
import os
import select
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.settings_files import load_settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.server.app import build_server
from bwhy_tools.service.core import Service
from support.incident import Incident
from support.warm import run_warm, start_warm

BWHY = [sys.executable, "-m", "bwhy_agent"]
# Those that change a job are always stand-ins too, so no test can reach a real one.
PROGRAMS = (
    "lsid bjobs bpeek bhist bhosts bqueues busers lsload lshosts lmstat "
    "bsub bkill bresume bstop brequeue bmod bswitch"
)


class StandInCluster:
    def __init__(self, folder, **job):
        self.bin, self.cwd, self.home = folder / "bin", folder / "run", folder / "home"
        for path in (self.bin, self.cwd, self.home):
            path.mkdir(exist_ok=True)
        now = datetime.now().astimezone()
        self.incident = Incident(getpass.getuser(), now, cwd=str(self.cwd), **job)
        self.delay = 0
        self.farm = None
        self.variables = {"BWHY_SAMPLE_INTERVAL": "0.2", "BWHY_VERIFY_TIMEOUT": "1"}

    def install(self):
        """Write the stand-ins, and return the environment in which they are the cluster."""
        source = (Path(__file__).parent / "stand_in.py").read_text(encoding="utf-8")
        if self.farm:
            self.incident.on(self.farm)
        used = {each["argv"][0] for each in self.incident.commands}
        for name in used | set(PROGRAMS.split()):
            if not (self.bin / name).exists():
                self.program(name, f"#!{sys.executable} -IS\n{source}")
        script = {"delay": self.delay, "commands": self.incident.commands}
        # A stand-in may be reading the old answers at this moment.
        (self.bin / "answers.new").write_text(json.dumps(script), encoding="utf-8")
        (self.bin / "answers.new").replace(self.bin / "answers.json")
        base = {"PATH": str(self.bin), "HOME": str(self.home), "LANG": "C.UTF-8"}
        zone = {"TZ": os.environ["TZ"]} if "TZ" in os.environ else {}
        return base | zone | self.incident.env | self.variables

    def program(self, name, text):
        (self.bin / name).write_text(text, encoding="utf-8")
        (self.bin / name).chmod(0o755)

    def run(self, *arguments):
        return run_bwhy(*arguments, env=self.install())

    def service(self, monkeypatch, **settings):
        """Serve the incident to bwhy in this process."""
        for name, value in self.install().items():
            monkeypatch.setenv(name, value)
        quick = {"sample_interval": 0.2, "verify_timeout": 1}
        return Service(Settings(**quick | settings), Wording())

    def server(self, *options):
        arguments = [*BWHY[1:], "serve", *options]
        return StdioServerParameters(command=BWHY[0], args=arguments, env=self.install())

    @asynccontextmanager
    async def session(self, mode="auto", person=None):
        """Connect to a server in this process, which sees what a process of its own would."""
        with patch.dict(os.environ, self.install(), clear=True):
            server = build_server(Service(load_settings(), Wording()))
            async with Client(server, mode=mode, elicitation_callback=person) as client:
                yield client

    def start_at_terminal(self, *arguments):
        return Terminal(arguments, self.install())

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def log(self):
        path = self.bin / "calls.jsonl"
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        return [json.loads(line) for line in lines]

    def calls(self, *programs):
        called = [call["argv"] for call in self.log()]
        return [argv for argv in called if not programs or argv[0] in programs]

    def changes(self):
        """Every call that changes the cluster, apart from bwhy's own probes."""
        called = self.calls("bkill", "bresume", "bstop", "brequeue", "bmod", "bswitch", "bsub")
        return [argv for argv in called if "bwhy-probe" not in argv]


class Person:
    """Answers a client's questions, each with a number, "decline" or "cancel"."""

    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def __call__(self, context, question):
        self.questions.append(question)
        answer = self.answers.pop(0)
        if answer in ("decline", "cancel"):
            return ElicitResult(action=answer)
        return ElicitResult(action="accept", content={} if answer is None else {"number": answer})


class Terminal:
    """A process with a pseudo-terminal as its input and output."""

    def __init__(self, arguments, env):
        self._ours, self._theirs = os.openpty()
        self.process = start_warm(list(arguments), env, *[os.ttyname(self._theirs)] * 3)
        self.screen = ""

    def _read(self):
        ready = select.select([self._ours, self.process.sentinel], [], [], 60)[0]
        assert ready, f"stuck after: {self.screen}"
        chunk = os.read(self._ours, 65536) if self._ours in ready else b""
        self.screen += chunk.decode(errors="replace")
        return chunk

    def wait_for(self, text):
        start = len(self.screen)
        while text not in self.screen[start:]:
            assert self._read(), f"no {text!r} in: {self.screen}"
        return self

    def type(self, line):
        os.write(self._ours, f"{line}\n".encode())
        return self

    def finish(self):
        while self._read():
            pass
        os.close(self._ours)
        os.close(self._theirs)
        self.process.join(30)
        return self.process.exitcode


def run_bwhy(*arguments, env=None):
    words, env = list(map(str, arguments)), os.environ if env is None else env
    # Python reads the locale only as it starts.
    if env.get("LANG") == "C.UTF-8" and "LC_ALL" not in env:
        return run_warm(words, env)
    return subprocess.run(
        [*BWHY, *words],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=90,
    )


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
