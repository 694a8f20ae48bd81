"""A stand-in tool. The file that it is given names its fault, so that no command line does."""

import ctypes
import getpass
import itertools
import os
import socket
import sys
import threading
import time
from pathlib import Path


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, flush=True)


def compute() -> None:
    for step in itertools.count(1):
        total = sum(number * number for number in range(3_000_000 + step))
        say(f"Step {step}: residual {1 / step:.5f}, checksum {total % 9973}")


def wait_for_a_license() -> None:
    port = int(os.environ["LM_LICENSE_FILE"].partition("@")[0])
    with socket.create_connection(("127.0.0.1", port), timeout=1) as server:
        server.sendall(f"{getpass.getuser()} {socket.gethostname()}\n".encode())
        try:
            server.recv(99)
        except TimeoutError:
            say("Waiting for license Solver_Pro")
            server.settimeout(None)
            server.recv(99)
        say("Successfully checked out feature 'Solver_Pro'.")
        compute()


def deadlock() -> None:
    both_hold_one = threading.Barrier(2)

    def take(first: threading.Lock, second: threading.Lock) -> None:
        with first:
            both_hold_one.wait()
            second.acquire()

    mesh, matrix = threading.Lock(), threading.Lock()
    threading.Thread(target=take, args=(mesh, matrix)).start()
    say("Assembling on 2 threads")
    take(matrix, mesh)


def prompt() -> None:
    """A batch job's input is empty, so only a tool with a terminal of its own waits at one."""
    os.setsid()
    terminal = os.open(os.ttyname(os.openpty()[1]), os.O_RDWR)
    say("Error: unknown command 'sovle' in run.in")
    say("solver> ", end="")
    os.read(terminal, 99)


def retry_a_closed_port() -> None:
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        port = never_listens.getsockname()[1]
        while True:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
            except OSError as error:
                say(f"Cannot connect to the results database at localhost:{port}: {error.strerror}")
            time.sleep(0.5)


def crash() -> None:
    ctypes.string_at(0)


def fill_memory() -> None:
    block = b"x" * 400 * 2**20
    say(f"Loaded {len(block) // 2**20} MB")
    compute()


say("Solver 4.2: reading the design")
globals()[Path(sys.argv[1]).read_text(encoding="utf-8")]()
