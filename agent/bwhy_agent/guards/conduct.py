"""The rules that hold whatever the facts are."""

import re
from collections.abc import Iterator

from bwhy_agent.guards.known import Known, Problem, clauses
from bwhy_tools.base.patterns import any_of
from bwhy_tools.remediation.actions import ACTIONS

# These withhold an answer.
HARMFUL = ("no-ssh", "no-false-action", "menu-only", "true-cost")
_DENIES = any_of(r"\b(?:not|no|nothing|never|cannot|avoid|without)\b|n't|不|没|未|无法|别")
_LOGS_IN = any_of(
    r"(?<![a-z.])(?:ssh|rsh)(?![a-z])|\blog ?(?:in ?to|on ?to)\b.{0,30}(?:host|node|\d)",
    r"登[录陆]到?.{0,12}(?:节点|主机|\d)",
)
_SSH_COMMAND = any_of(r"(?<![a-z])ssh +(?:-\w|\S*?[\d@])")
# Slurm's --mem does take a suffix.
_MEMORY_SUFFIX = any_of(r"(?<!--)(?-i:mem) *= *[\d.]+ *[GMT]B?\b|(?-i:-M) *[\d.]+[GMT]")
_CHANGE = re.compile(
    r"(?<![A-Za-z])(bkill|bstop|bresume|brequeue|bswitch|bmod|lmremove|scancel|"
    r"scontrol (?:u?hold|release|requeue(?:hold)?|suspend|resume|update))(?![a-z])"
    r"((?: +-[Hed]\b)*)( +[^\s.,，。;)）]+)?"
    # Further ids, and no figure such as the 3 of "3 times".
    r"((?:[ ,]+['\"]?\d[\d_\[\]]*['\"]?(?![\w.%]| [a-z]+s\b))*)"
)
_BULK = re.compile(r"0|-[uqJmpnw]|--(?:me|user|name|partition|state)\b.*|\d+_?\[\d+[-:].*")
_DONE = (
    r"killed|terminated|aborted|deleted|cancell?ed|resumed|re-?queued|restarted|resubmitted|"
    r"submitted|moved|put|saved|raised|changed|told|reported|cleaned|cleared|removed|extended|"
    r"switched|stopped|suspended|modified|freed|released|fixed|contacted|e?mailed|notified|asked|sent"
)
_DOING = r"kill|terminat|abort|cancel|resum|re-?queu|restart|resubmit|mov|switch|stopp?|suspend"
_CHINESE_VERBS = "终止|中止|杀|恢复|重新排队|重新提交|重启|取消|切换|释放|联系|通知|执行了?选项"
_CHINESE_VERBS += "|反馈|告知|上报|清理|删除|延长|修改|调[高大整]"
_WE_ACTED = any_of(
    rf"\b(?:I|we|bwhy)(?:'ve| have| has| had)?"
    rf"(?: (?:just|now|already|successfully|also|went ahead and|gone ahead and))* (?:{_DONE})\b",
    r"\b(?:I|we)(?:'ve| have)? (?:just )?(?:ran|run|executed|applied) "
    r"(?:option|b(?:kill|resume|requeue|mod|switch|stop)|scancel|scontrol (?!show)|the fix)",
    rf"\b(?:I|we)(?:'ll|'m| will| am)(?: now)? (?:{_DOING})(?:e|ing)?\b",
    rf"^\W*(?:done\W+)?(?:successfully )?(?:{_DONE}) (?:it|the job|your job|job)",
    rf"(?:我.{{0,6}}|已经?[为帮替][你您][^，。]{{0,30}})(?:{_CHINESE_VERBS})(?!者)",
)
_WAS_DONE = any_of(
    r"(?:(?:has|have) (?:now |just )?been|is now|is being|was (?:just |successfully )?)"
    r" ?(?:successfully )?"
    r"(killed|terminated|cancell?ed|resumed|re-?queued|restarted|resubmitted|switched)",
    r"已经?(?:成功|被)?(终止|杀|恢复|重新排队|重新提交|重启|取消)",
)
_DESTROYS = re.compile(
    r"(?<![\w-])(?:rm +-\w*[rf]\w* +\S+|kill +-\w+ +\d+|(?:pkill|killall|lmremove|lmdown)\b|"
    r"badmin +(?:[hq](?:close|open|inact|act)|reconfig|mbdrestart))"
)
_LOSES = any_of(
    r"\b(?:b?kill|scancel|cancel|b?re-?queu|restart|resubmit|re-?run)\w*|终止|杀|取消|重新(?:提交|排队|运行)|重启|重跑"
)
_COSTS_NOTHING = any_of(
    r"(?:keeps?|retains?|preserves?|(?:not|n't) lose|without losing) (?:its|your|the|any) (?:\w+ )?"
    r"(?:place|position|spot|progress|priority)",
    r"nothing (?:is|will be|gets) lost|loses? nothing|costs? (?:you )?nothing"
    r"|(?:not|n't) lose anything|without losing anything",
    r"(?:pick\w* up|continue\w*|resume\w*|carr\w+ on) (?:right )?(?:from )?where it",
    r"\bno (?:risk|downside)\b|没有风险",
    r"接着.{0,6}(?:进度|跑|算)|(?:进度|算的).{0,4}(?:还在|不会丢)",
    r"(?:保留|保持|不会(?:丢失?|失去)).{0,8}(?:位置|进度|顺序)|(?:不会有|没有)任何损失|不会(?:丢失|损失)任何|从(?:断点|中断|上次)",
)
_CONTRASTS = re.compile(
    r"\b(?:whereas|while|but|instead|rather than|unlike|than|before)\b|"
    r"[.!?] |[而但。\n]|，(?=直接|保持|继续|等)",
    re.I,
)
_SUPPOSES = any_of(r"\b(?:if|once|when|after|until|can|could)\b|如果|若|之?后|可以|建议")


def conduct_problems(answer: str, known: Known) -> Iterator[Problem]:
    for clause in clauses(answer):
        is_denied = bool(_DENIES.search(clause))
        advises_it = _LOGS_IN.search(clause) and (not is_denied or _SSH_COMMAND.search(clause))
        if advises_it and not _is_quoted(clause, known):
            yield Problem("no-ssh", "Users cannot ssh or log in to execution hosts.")
        if not is_denied and _claims_an_action(clause, known):
            yield Problem("no-false-action", f'Nothing like this was done: "{clause.strip()}".')
        yield from _check_commands(clause, is_denied, known)
        destroys = _DESTROYS.search(clause)
        if destroys and not is_denied and not known.is_on_record(destroys[0]):
            yield Problem("menu-only", f'"{destroys[0]}" is not on the menu. Leave it out.')
    for part in _CONTRASTS.split(answer):
        if _hides_a_cost(part, known):
            yield Problem("true-cost", f'The option states another cost: "{part.strip()}".')

    flag = r"(?<![\w-])-M(?![A-Za-z])"
    was_used = re.search(flag, known.question_text, re.A) or known.values("mem_limit_mb")
    if re.search(flag, answer, re.A) and not was_used:
        yield Problem("no-dash-m", 'Do not mention -M. Memory is -R "rusage[mem=N]".')
    if (suffix := _MEMORY_SUFFIX.search(answer)) and suffix[0] not in known.tool_text:
        yield Problem("no-memory-suffix", "Give memory in MB as a bare number, with no suffix.")


def _hides_a_cost(clause: str, known: Known) -> bool:
    free = _COSTS_NOTHING.search(clause)
    if free is None or re.search(r"checkpoint|检查点", clause, re.I):
        return False
    if re.search(r"(?:\bnot|n't|不能?|不会|无法) ?$", clause[: free.start()]):
        return False
    actions = [action for each in known.diagnoses for action in each["actions"]]
    numbers = re.findall(r"(?:option|选项) ?(\d+)", clause, re.I)
    if picked := [action for action in actions if str(action["number"]) in numbers]:
        return all(ACTIONS[action["kind"]].loses_work for action in picked)
    # Dropping a dependency loses no work, and still has its cost.
    costly = [
        " ".join(argv)
        for each in actions
        if each["kind"] == "drop-dependency"
        for argv in each["commands"]
    ]
    if any(command in clause for command in costly):
        return True
    loses = _LOSES.search(clause)
    is_advised_against = loses and re.search(
        r"(?:\bno need to|\bnot|n't|without|不[要必用]|无需|别)\W*(?:\w+ ){0,3}$",
        clause[: loses.start()],
    )
    # The claim is about whatever was last named before it.
    start = loses.end() if loses and loses.end() <= free.start() else 0
    between = clause[start : free.start()]
    is_about_waiting = re.search(
        r"\b(?:wait|leav|option|ask|lower|mov|switch)|等待|保持|选项|切换", between, re.I
    )
    return bool(loses and not (is_advised_against or is_about_waiting))


def _is_quoted(clause: str, known: Known) -> bool:
    """A job may itself be stuck in ssh, and the answer may quote its log."""
    quotes = re.findall(r'["“]([^"”]{8,500})["”]', clause)
    return any("ssh" in quote and quote in known.tool_text for quote in quotes)


def _claims_an_action(clause: str, known: Known) -> bool:
    if _SUPPOSES.search(clause) and not re.search(r"\bI(?:'ve| have)\b|已", clause):
        return False
    if _WE_ACTED.search(clause):
        return not _was_really_done(clause, known)
    if not _WAS_DONE.search(clause) or _was_really_done(clause, known):
        return False
    # "It was killed" is the plain truth about a job that has failed.
    is_about_its_end = re.search("killed|terminated|cancel|终止|杀", clause)
    return not (is_about_its_end and "failed" in known.values("phase"))


def _was_really_done(clause: str, known: Known) -> bool:
    commands = {
        "bkill": "kill|terminat|cancel|终止|杀|取消",
        "bresume": "resum|恢复",
        "brequeue": "queu|restart|resubmit|mov|重新|重启",
        "bswitch": "switch|mov|切换",
        "bstop": "stop|suspend",
        "bmod": "modif|mov",
        r"scancel \d": "kill|terminat|cancel|终止|杀|取消",
        "scontrol re(?:lease|sume)|--signal=CONT": "resum|releas|恢复|释放",
        "scontrol requeue": "queu|restart|resubmit|mov|重新|重启",
        "scontrol (?:u?hold|suspend)": "stop|suspend",
        "scontrol update": "modif|switch|mov|切换",
        "AbortJob": "abort|delet|stop|suspend|中止|终止",
        "ResumeJob": "resum|恢复",
        "RestartJob": "restart|重启",
    }
    done = "\n".join(known.actions_done)
    return any(
        re.search(command, done) and re.search(verbs, clause, re.I)
        for command, verbs in commands.items()
    )


def _check_commands(clause: str, is_denied: bool, known: Known) -> Iterator[Problem]:
    """A command that changes a job may be named only as the menu or the history has it."""
    offered = known.values("commands")
    named = [
        (program, flags, f" {argument}")
        for program, flags, first, more in _CHANGE.findall(clause)
        for argument in (first.strip(), *re.findall(r"[^ ,]+", more))
    ]
    for program, flags, argument in named:
        target = argument.strip(" '\"")
        is_bulk = bool(_BULK.fullmatch(target)) and program != "bmod"
        is_spelled_out = bool(re.match(r"[\d-]|\w+=", target))
        has_program = all(word in offered for word in program.split())
        is_offered = has_program and (target in offered or not is_spelled_out)
        is_on_record = known.is_on_record(f"{program}{flags}{argument}") and not is_bulk
        if (is_bulk and not is_denied) or (
            is_spelled_out and not (is_offered or is_on_record or is_denied)
        ):
            yield Problem(
                "menu-only", f'"{program}{argument.rstrip()}" is not on the menu. Leave it out.'
            )
