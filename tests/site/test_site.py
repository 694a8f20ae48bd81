"""The live site's limits, and the rules of a replay."""

import os
import subprocess
import sys
import threading

import pytest

from bwhy_tools.base.errors import CouldNotLook
from bwhy_tools.site import TAIL_BYTES, Command, FileHung
from bwhy_tools.site.live import LiveSite, in_time
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from support.cluster import is_running, wait_until
from support.incident import NOON, Incident

pytestmark = pytest.mark.anyio


def python(code, timeout=30, **options):
    return LiveSite().run(Command([sys.executable, "-c", code], timeout, **options))


async def test_time_limit_ends_the_commands_children_too():
    result = await LiveSite().run(Command(["sh", "-c", "sleep 100 & echo $!; wait"], timeout=1))
    assert result.exit is None
    wait_until(lambda: not is_running(int(result.stdout)))


async def test_bounded_output_keeps_the_end():
    result = await python("print('x' * 5_000_000 + 'END', end='')", max_bytes=1000)
    assert (result.stdout, result.dropped_bytes) == ("x" * 997 + "END", 4_999_003)


async def test_arguments_meet_no_shell():
    result = await LiveSite().run(Command(["echo", "$HOME; ls *"], timeout=30))
    assert result.stdout == "$HOME; ls *\n"


async def test_missing_program_is_a_gap():
    with pytest.raises(CouldNotLook, match="no-such-program is not on PATH"):
        await LiveSite().run(Command(["no-such-program"], timeout=30))


async def test_huge_log_is_read_from_its_end(tmp_path):
    with (tmp_path / "huge.log").open("wb") as file:
        file.seek(2**31)
        file.write(b"a line\n" * 20_000 + "末尾 ".encode("gbk") + b"END\n")
    tail = await LiveSite().read_tail(str(tmp_path / "huge.log"), 30)
    assert tail.entry.size > 2**31
    assert tail.text.endswith(" END\n")
    assert len(tail.text) <= TAIL_BYTES


async def test_binary_file_has_no_text_and_a_pipe_is_not_opened_for_ever(tmp_path):
    (tmp_path / "core").write_bytes(bytes(range(256)) * 9)
    os.mkfifo(tmp_path / "pipe.log")
    assert (await LiveSite().read_tail(str(tmp_path / "core"), 30)).text == ""
    assert await LiveSite().read_tail(str(tmp_path / "pipe.log"), 30) is None


async def test_unreadable_file_is_a_gap(tmp_path):
    (tmp_path / "loop.log").symlink_to("loop.log")
    with pytest.raises(CouldNotLook, match=r"loop\.log: Too many levels"):
        await LiveSite().read_tail(str(tmp_path / "loop.log"), 30)


async def test_read_that_hangs_is_left_behind():
    mount_returns = threading.Event()
    with pytest.raises(FileHung):
        await in_time(lambda _: mount_returns.wait(), "/dead/x.log", 0.05)
    mount_returns.set()


async def test_replay_gives_each_sample_and_then_the_last_again():
    incident = Incident().answer("bsub -I ps", "first", "second")
    site = ReplaySite(Recording.model_validate(incident.document()))
    probe = Command(["bsub", "-J", "any", "-W", "1", "-I", "ps"], 1, gist="^bsub|ps$")
    results = [await site.run(probe) for _ in range(3)]
    seen = [(result.stdout, (result.at - NOON).seconds) for result in results]
    assert seen == [("first", 0), ("second", 31), ("second", 31)]


async def test_replay_never_looks_at_the_real_machine():
    site = ReplaySite(Recording.model_validate(Incident().document()))
    assert not site.has_program("sh")
    assert await site.read_tail(__file__, 1) is None
    with pytest.raises(CouldNotLook, match="not in the recording"):
        await site.run(Command(["echo"], 1))


def test_read_that_never_returns_does_not_keep_the_process_alive():
    code = """
import anyio, threading
from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.site.live import in_time
read = in_time(lambda path: threading.Event().wait(), "/nfs/a.log", 0.1)
print(anyio.run(or_gap, read).source)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "/nfs/a.log\n")
