"""Taking out of an answer each command that changes something. Only a menu may hold those."""

import re
import shutil
from collections.abc import Mapping

from bwhy_agent.guards.known import Known, plain, sentences
from bwhy_tools.commands.changes import only_reads

# These change a job or a server, however they are called.
_CONTROL = (
    r"b(?:kill|stop|resume|requeue|switch|mod|run|top|bot)|scancel|qdel|lm(?:remove|down|reread)"
)
# These do, unless a verb follows that only reads.
_MANAGERS = r"(?:scontrol|badmin|sacctmgr|kubectl)\s(?!show|list|get|describe|logs)[\w-]++"
# These are commands before any word.
_NO_PROSE = r"(?:sudo|systemctl|pkill|killall|rm|git(?= reset| clean)|sed(?= -i)) [\w./-]{0,200}\w"
# These are commands only before what looks like an argument.
_OTHERS = r"[bq]sub|sbatch|kill|rm|rmdir|unlink|mv|cp|ln|dd|chmod|chown|truncate|gdb|curl|wget"
_GAP = r"""[ \t`'"“”]{1,9}"""
# It has a digit, a dash, a slash or the like.
_ARGUMENT = r"(?=[!-~]{0,200}?(?:[-\d/~$=*]|\.\w))[\w@%+=:/~$*\[\]{}.,-]{0,200}[\w/*\]}~]"
_START = (
    rf"(?P<control>(?:{_CONTROL})\b|{_MANAGERS})|{_NO_PROSE}|(?:{_OTHERS}){_GAP}{_ARGUMENT}"
    r"|find .{1,99}-delete"
)
_COMMAND = re.compile(rf"(?<![\w.-])(?:{_START})(?:{_GAP}{_ARGUMENT}){{0,20}}", re.ASCII)
_CODE = re.compile(r"`([^`\n]{1,500})`")
_FENCE = re.compile(r"(?m)^```\w*$")
_SSH = re.compile(r"(?<![\w./-])(?:ssh|rsh|slogin)(?![\w-])", re.I | re.ASCII)
_ONTO_A_HOST = re.compile(
    r"(?:ssh (?:in)?to|\blog ?[io]n ?to) (?:\S{1,40} ){0,2}?(?:host|node)\b"
    r"|(?:ssh ?到?|登[录陆](?!节点)).{0,12}(?:节点|主机)",
    re.I,
)


class CommandFilter:
    def __init__(self, known: Known, offered: Mapping[str, str], stand_in: str):
        """`offered` has the words for each command of the menu, such as "option 2"."""
        self._known = known
        self._offered = offered
        self._stand_in = stand_in
        self.hidden: list[str] = []

    def answer(self, text: str) -> str:
        text = "".join(map(self._without_ssh, sentences(text)))
        parts = _FENCE.split(text)
        parts[1::2] = [re.sub(r"(?m)^.+$", r"`\g<0>`", block) for block in parts[1::2]]
        return _COMMAND.sub(self._in_prose, _CODE.sub(self._in_code, "".join(parts))).strip()

    def quote(self, text: str) -> str:
        """A quote shows what the job's files say, but passes on no order to end a job."""
        return _COMMAND.sub(lambda found: self._stand_in if found["control"] else found[0], text)

    def _without_ssh(self, sentence: str) -> str:
        """A job can hang in an ssh of its own, and then the word is no advice."""
        if ssh := _SSH.search(sentence):
            following = set(re.findall(r"[\w-]+", sentence[ssh.end() :], re.ASCII)[:3])
            is_the_jobs = _SSH.search(self._known.text) and not following & self._known.hosts
        if _ONTO_A_HOST.search(sentence) or (ssh and not is_the_jobs):
            self.hidden.append("ssh")
            return f"{self._stand_in} "
        return sentence

    def _in_code(self, span: re.Match[str]) -> str:
        code = span[1].strip().removeprefix("$ ")
        if listed := _COMMAND.search(code):
            return self._judged(code, listed["control"]) or span[0]
        # Any other program counts too, unless the answer only repeats what a tool showed.
        program, _, arguments = code.partition(" ")
        is_a_program = program != "bwhy" and arguments and shutil.which(program)
        if is_a_program and plain(code) not in self._known.text:
            return self._judged(code, None) or span[0]
        return span[0]

    def _in_prose(self, found: re.Match[str]) -> str:
        return self._judged(re.sub("[`'\"]", "", found[0]), found["control"]) or found[0]

    def _judged(self, command: str, job_control: str | None) -> str | None:
        """Return what stands for it, or None if it may be shown."""
        words = plain(command)
        if words in self._offered:
            return self._offered[words]
        is_running = words.partition(" ")[0] in self._known.programs and words in self._known.text
        if only_reads(words) or (not job_control and (is_running or words in self._known.own_code)):
            return None
        self.hidden.append(words)
        return self._stand_in
