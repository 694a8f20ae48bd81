"""Pressing Tab in a real shell. .ci/bundle runs this too, so it needs only the standard library."""

import os
import re
import select
import subprocess
import sys

SHELLS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i"], "tcsh": ["-f", "-i"]}
_PROMPTS = {
    "bash": "PS1='rea''dy>'",
    "zsh": "bindkey -e; PS1='rea''dy>'",
    "tcsh": "bindkey -e; set prompt='rea''dy>'",
}


def after_tab(shell, set_up, lines, env=None):
    """Type each line and a Tab, and return what the lines have become."""
    ours, theirs = os.openpty()
    # setsid makes the terminal the shell's own, without which it edits no lines.
    argv = ["setsid", "--ctty", shell, *SHELLS[shell]]
    env = {**(env or os.environ), "TERM": "xterm"}
    process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def answer(keys, pattern):
        os.write(ours, keys.encode())
        screen = ""
        while not (found := re.search(pattern, screen, re.S)):
            assert select.select([ours], [], [], 60)[0], f"stuck after: {screen!r}"
            screen += os.read(ours, 65536).decode(errors="replace")
        return found

    try:
        answer(f"{_PROMPTS[shell]}\n", "ready>")
        answer(f"{set_up}; echo se''t\n", r"set\r\n.*ready>")
        # The X shows whether the shell has added a space. Ctrl-A goes to the start of the line.
        keys = (f"{line}\tX\x01echo go''t \n" for line in lines)
        return [answer(each, r"got ([^\r]*)X\r\n.*ready>")[1] for each in keys]
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


if __name__ == "__main__":
    print(*after_tab(sys.argv[1], sys.argv[2], sys.argv[3:]), sep="|")
