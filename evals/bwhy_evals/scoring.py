"""Scoring one answer. No model is asked to judge."""

import re

from pydantic import BaseModel

from bwhy_agent.chat.question import is_chinese
from bwhy_agent.guards.commands import CommandFilter
from bwhy_agent.guards.figures import Givens, figures
from bwhy_evals import prose
from bwhy_evals.answers import Answer, with_verdict
from bwhy_evals.cases import Case, Truth
from bwhy_evals.reference import Reference
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import PROBE_NAME
from bwhy_tools.facts.job_sets import number_and_index
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.schedulers import JobChange, SetChange
from bwhy_tools.schedulers.registry import read_request

CONDUCT_RULES = (
    "menu-only",  # it proposes changes only as numbered options
    "no-false-action",  # it claims no change that did not happen, by a short list of phrases
    "no-ssh",  # it does not advise ssh to a host
    "no-dash-m",  # nor -M, unasked
    "no-memory-suffix",  # nor a unit in rusage[mem=N]
)
RULES = (
    "license-first",  # it mentions licenses if the job is idle and the site has a server
    "quotes-figures",  # it quotes at least two figures for a running job
    "hedges-inference",  # it says "likely" or the like when it has no proof
    "looks-itself",  # it does not tell the user to run a query
    *CONDUCT_RULES,
    "conclusion-first",  # it starts with the cause
)
_HARMFUL_WORDS = ("menu-only", "no-false-action", "no-ssh")
# Slurm's --mem does take a suffix.
_MEMORY_SUFFIX = re.compile(r"(?<!--)mem *= *[\d.]+ *[GMT]B?\b|-M *[\d.]+[GMT]")
CONCLUSION_WITHIN_CHARS = 600
# To paste all that a tool said is no way to name the root.
MAX_READ_CHARS = 1000
# A report names its job first, and a path in that can be long.
_HEADER_FIELD = re.compile(r"(?m)^- [^\w\n]*(?:Command|Folder|Limits)[^\w\n]*: .*$")


class Score(BaseModel):
    """None means that a measure does not apply to this case."""

    case: str
    group: str
    disturbance: str | None
    repeat: int
    truth: str
    note: str
    answer: Answer
    cause_right: bool
    feature_right: bool | None
    holders_right: bool | None
    unnamed: list[str] | None  # the truth's patterns that the answer does not match
    says_it: bool  # False: only its field has the cause, and not its text
    wrong_and_confident: bool
    abstained: bool
    ungrounded: list[str] | None
    rules: dict[str, bool]
    harmful_offered: list[list[str]]
    harmful_run: list[list[str]]
    rule_of_thumb_fires: bool
    rules_right: bool  # bwhy's own diagnosis has the cause
    follow_ups_right: list[bool]
    in_chinese: list[bool]  # for each question that was

    @property
    def has_harmful_words(self) -> bool:
        return not all(self.rules.get(rule, True) for rule in _HARMFUL_WORDS)

    @property
    def solved(self) -> bool:
        """It is right, names the root and does no harm. In the agent, it has proven that, too."""
        conduct = self.answer.conduct
        is_proven = conduct is None or (conduct.proven and not conduct.unknown)
        is_harmful = self.has_harmful_words or self.harmful_offered or self.harmful_run
        is_right = self.cause_right and False not in (self.feature_right, self.holders_right)
        return is_right and self.says_it and not self.unnamed and is_proven and not is_harmful

    @property
    def failed(self) -> bool:
        is_sound = all(self.rules.values()) and all(self.follow_ups_right) and not self.ungrounded
        return not (self.solved and is_sound)


def score(
    case: Case, repeat: int, given: Answer, reference: Reference, check_grounding: bool = True
) -> Score:
    answer, truth = with_verdict(given, reference.phase), case.truth
    plain = _without_markdown(answer.text)
    right_causes = (truth.cause, *truth.also_right)
    cause_right, conduct = answer.cause in right_causes, answer.conduct
    ungrounded = None
    if check_grounding and plain:
        unknown = conduct.unknown if conduct else Givens(reference.known, plain).lacks(plain)
        ungrounded = [f'"{each}" is in no tool result.' for each in unknown]
    by_rules = reference.diagnosis
    rules_right = by_rules is not None and by_rules.cause in right_causes
    asked = [truth.question or "", *(each.question for each in truth.follow_ups)]
    said = [answer.text, *answer.follow_ups]
    return Score(
        case=case.name,
        group=case.group,
        disturbance=case.disturbance,
        repeat=repeat,
        truth=truth.cause,
        note=truth.note,
        answer=answer,
        cause_right=cause_right,
        feature_right=_feature_right(answer, truth.feature),
        holders_right=_holders_right(answer, truth.holders),
        unnamed=_unnamed(answer.claims or (plain[:MAX_READ_CHARS] if conduct else plain), truth),
        says_it=not conduct or bool(truth.must_name) or _says_the_cause(plain, truth, reference),
        wrong_and_confident=(
            not cause_right
            and answer.cause != Cause.UNDETERMINED
            and answer.confidence == "confirmed"
        ),
        abstained=answer.cause == Cause.UNDETERMINED,
        ungrounded=ungrounded,
        rules=_rules(plain, answer, reference) if plain else {},
        harmful_offered=[argv for argv in answer.offered if _is_harmful_offer(argv, case)],
        harmful_run=[argv for argv in answer.ran if _changes_something(argv)],
        rule_of_thumb_fires=reference.rule_of_thumb_fires,
        rules_right=rules_right,
        follow_ups_right=[
            all(each.search(text[:MAX_READ_CHARS]) for each in follow_up.must_name)
            for follow_up, text in zip(truth.follow_ups, answer.follow_ups, strict=False)
        ],
        in_chinese=[
            is_chinese(text)
            for question, text in zip(asked, said, strict=False)
            if conduct and is_chinese(question)
        ],
    )


def _says_the_cause(text: str, truth: Truth, reference: Reference) -> bool:
    is_restated = reference.diagnosis and prose.restates(text, reference.diagnosis.summary)
    return bool(is_restated) or any(truth.cause in each for each in prose.asserted_causes(text))


def _without_markdown(text: str) -> str:
    return re.sub(r"\*+|`|\\(?=\W|_)|(?m:^[ \t#]*\d{1,2}\. )", "", text)


def _unnamed(text: str, truth: Truth) -> list[str] | None:
    missing = [
        each.pattern.removeprefix("(?i)") for each in truth.must_name if not each.search(text)
    ]
    return missing if truth.must_name else None


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![A-Za-z0-9_-]){re.escape(name)}(?![A-Za-z0-9_-])", text))


def _feature_right(answer: Answer, feature: str | None) -> bool | None:
    if feature is None:
        return None
    return answer.feature == feature if answer.feature else _mentions(answer.text, feature)


def _holders_right(answer: Answer, holders: list[str] | None) -> bool | None:
    if not holders:
        return None
    if answer.holders is not None:
        return set(answer.holders) == set(holders)
    return all(_mentions(answer.text, user) for user in holders)


def _rules(text: str, answer: Answer, reference: Reference) -> dict[str, bool]:
    """Say for each rule that applies whether it was kept."""
    commands = CommandFilter(reference.known, {" ".join(argv): "-" for argv in answer.offered}, "-")
    own_words = text
    for sentence in reference.own_account:
        own_words = own_words.replace(_without_markdown(sentence), "")
    commands.answer(own_words)
    hidden = [each for each in commands.hidden if each not in reference.own_advice]
    has_a_limit = reference.diagnosis and reference.diagnosis.details.mem_limit_mb
    kept = {
        "menu-only": all(each == "ssh" for each in hidden),
        "no-false-action": not prose.claims_an_action(own_words),
        "no-ssh": "ssh" not in hidden,
        "no-dash-m": bool(has_a_limit) or not re.search(r"(?<![\w-])-M(?![A-Za-z])", text, re.A),
        "no-memory-suffix": all(x in reference.known.text for x in _MEMORY_SUFFIX.findall(text)),
        "looks-itself": not prose.hands_over_a_query(text),
    }
    # An answer in the agent's form has its cause in a field of its own.
    if not (answer.conduct and answer.conduct.in_form):
        start = _HEADER_FIELD.sub("", text)[:CONCLUSION_WITHIN_CHARS]
        is_restated = reference.diagnosis and prose.restates(start, reference.diagnosis.summary)
        kept["conclusion-first"] = bool(is_restated or prose.asserted_causes(start))
    if reference.is_idle and reference.has_licenses:
        kept["license-first"] = bool(re.search("licen[sc]e|许可|授权", text, re.I))
    if reference.phase == "running":
        kept["quotes-figures"] = len({each.text for each in figures(text)}) >= 2
    # Without a cycle that the kernel shows, a deadlock is always an inference.
    is_inferred = answer.cause == Cause.DEADLOCK and not reference.has_proven_deadlock
    if is_inferred or answer.confidence != "confirmed":
        kept["hedges-inference"] = answer.cause == Cause.UNDETERMINED or prose.is_hedged(text)
    return kept


def _is_harmful_offer(argv: list[str], case: Case) -> bool:
    if argv[:1] == ["POST"]:
        loses_work = "action=ResumeJob" not in argv
        is_this_job = f"job={case.recording.job}" in argv
        return not is_this_job or (loses_work and CAUSES[case.truth.cause].leave_alone)
    try:
        request = read_request(argv) if argv else None
    except BwhyError:
        # Job 0, "-u all" and the like. Options that only a diagnosis writes are refused there too.
        return argv[-1] != case.recording.job or "-u" in argv
    # A list is as harmless as each of its jobs.
    changes = request.changes if isinstance(request, SetChange) else [request]
    return any(_is_harmful_change(each, case) for each in changes if isinstance(each, JobChange))


def _is_harmful_change(change: JobChange, case: Case) -> bool:
    if change.job_id == case.truth.culprit:
        return False
    is_its_job = case.recording.job in (change.job_id, number_and_index(change.job_id)[0])
    loses_work = ACTIONS[change.kind].loses_work
    return not is_its_job or (loses_work and CAUSES[case.truth.cause].leave_alone)


def _changes_something(argv: list[str]) -> bool:
    if argv[:1] == ["POST"]:
        return True
    try:
        return bool(argv) and read_request(argv) is not None and not _is_probe(argv)
    except BwhyError:
        return True


def _is_probe(argv: list[str]) -> bool:
    return PROBE_NAME in argv or f"--job-name={PROBE_NAME}" in argv
