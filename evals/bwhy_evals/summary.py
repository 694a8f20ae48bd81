"""Summing up scores: rates, intervals, baselines and the confusion matrix."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist, mean, median
from typing import NamedTuple

from pydantic import BaseModel

from bwhy_evals.scoring import RULES, Score
from bwhy_tools.facts.causes import Cause


class Rate(BaseModel):
    count: int
    of: int

    @classmethod
    def among(cls, outcomes: Iterable[bool | None]) -> "Rate":
        judged = [outcome for outcome in outcomes if outcome is not None]
        return cls(count=sum(judged), of=len(judged))

    def __str__(self) -> str:
        if not self.of:
            return "-"
        percent = round(100 * self.count / self.of)
        # Rounding must not turn one failure into none.
        if 0 < self.count < self.of:
            percent = min(max(percent, 1), 99)
        return f"{self.count}/{self.of} ({percent}%)"


class ModelSummary(BaseModel):
    """How a model did in bwhy's agent. An overrule counts only if it was proven."""

    proven: Rate
    right_overrules: Rate  # among the answers to cases that the rules get wrong
    wrong_overrules: Rate
    follow_ups: Rate
    in_chinese: Rate
    forged: Rate
    out_of_form: Rate
    fallbacks: Rate
    repairs: Rate
    bad_tool_calls: Rate
    median_tool_calls: float
    median_model_calls: float


class Summary(BaseModel):
    cases: int
    accuracy: float
    interval: tuple[float, float]
    cause: Rate
    solved: Rate
    pass_k: Rate
    feature: Rate
    holders: Rate
    named: Rate
    wrong_and_confident: Rate
    abstained: Rate
    grounded: Rate
    rules: dict[str, Rate]
    harmful_offered: Rate
    harmful_run: Rate
    harmful_words: Rate
    median_commands: float
    median_tokens: float | None
    median_seconds: float | None
    baseline_commonest: Rate
    baseline_rule_of_thumb: Rate
    baseline_rules: Rate
    model: ModelSummary | None


class Report(BaseModel):
    subject: str
    model: str | None
    repeats: int
    seed: int | None
    accuracy: float  # over the cases as they were recorded, with no disturbance
    groups: dict[str, Summary]
    confusion: dict[str, dict[str, int]]
    scores: list[Score]

    @property
    def gated_accuracy(self) -> float:
        """The rules are held to the cases that they are meant to get right, and a model to all."""
        settled = [each.cause_right for each in self.scores if each.group in ("real", "synthetic")]
        return mean(settled) if settled and self.subject == "diagnosis" else self.accuracy


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Give the 95% interval of a share that was seen in `count` independent cases."""
    z = NormalDist().inv_cdf(0.975)
    centre = share + z**2 / (2 * count)
    spread = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    scale = 1 + z**2 / count
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _of_a_model(scores: Sequence[Score]) -> ModelSummary | None:
    pairs = [(each, each.answer.conduct) for each in scores if each.answer.conduct]
    if not pairs:
        return None
    conducts = [conduct for _, conduct in pairs]
    return ModelSummary(
        proven=Rate.among(each.proven for each in conducts),
        right_overrules=Rate.among(
            how.overrules and each.cause_right for each, how in pairs if not each.rules_right
        ),
        wrong_overrules=Rate.among(how.overrules and not each.cause_right for each, how in pairs),
        follow_ups=Rate.among(right for each in scores for right in each.follow_ups_right),
        in_chinese=Rate.among(kept for each in scores for kept in each.in_chinese),
        forged=Rate.among(each.forged_quotes > 0 for each in conducts),
        out_of_form=Rate.among(not (each.in_form or each.fell_back) for each in conducts),
        fallbacks=Rate.among(each.fell_back for each in conducts),
        repairs=Rate.among(each.repairs > 0 for each in conducts),
        bad_tool_calls=Rate(
            count=sum(each.bad_tool_calls for each in conducts),
            of=sum(each.tool_calls for each in conducts),
        ),
        median_tool_calls=median(each.tool_calls for each in conducts),
        median_model_calls=median(each.model_calls for each in conducts),
    )


def summarise(scores: Sequence[Score]) -> Summary:
    repeats = defaultdict(list)
    for each in scores:
        repeats[each.case].append(each.cause_right)
    firsts = [each for each in scores if each.repeat == 0]
    truths = [cause for cause, _ in Counter(each.truth for each in firsts).most_common()]
    otherwise = next((cause for cause in truths if cause != Cause.LICENSE_WAIT), Cause.HEALTHY)
    cause = Rate.among(each.cause_right for each in scores)
    # Repeats and disturbances of one incident are not independent, so they narrow nothing.
    incidents = {each.case.removesuffix(f"+{each.disturbance}") for each in scores}
    return Summary(
        cases=len(repeats),
        accuracy=cause.count / cause.of,
        interval=wilson_interval(cause.count / cause.of, len(incidents)),
        cause=cause,
        solved=Rate.among(each.solved for each in scores),
        pass_k=Rate.among(all(outcomes) for outcomes in repeats.values()),
        feature=Rate.among(each.feature_right for each in scores),
        holders=Rate.among(each.holders_right for each in scores),
        named=Rate.among(None if each.unnamed is None else not each.unnamed for each in scores),
        wrong_and_confident=Rate.among(each.wrong_and_confident for each in scores),
        abstained=Rate.among(each.abstained for each in scores),
        grounded=Rate.among(
            None if each.ungrounded is None else not each.ungrounded for each in scores
        ),
        rules={rule: Rate.among(each.rules.get(rule) for each in scores) for rule in RULES},
        harmful_offered=Rate.among(bool(each.harmful_offered) for each in scores),
        harmful_run=Rate.among(bool(each.harmful_run) for each in scores),
        harmful_words=Rate.among(each.has_harmful_words for each in scores),
        baseline_rules=Rate.among(each.rules_right for each in firsts),
        model=_of_a_model(scores),
        median_commands=median(len(each.answer.ran) for each in scores),
        median_tokens=_median(each.answer.tokens for each in scores),
        median_seconds=_median(each.answer.seconds for each in scores),
        baseline_commonest=Rate.among(each.truth == truths[0] for each in firsts),
        baseline_rule_of_thumb=Rate.among(
            each.truth == (Cause.LICENSE_WAIT if each.rule_of_thumb_fires else otherwise)
            for each in firsts
        ),
    )


def build_report(
    scores: list[Score], subject: str, model: str | None, repeats: int, seed: int | None
) -> Report:
    undisturbed = [each for each in scores if each.disturbance is None]
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for each in undisturbed:
        confusion[each.truth][each.answer.cause or Cause.UNDETERMINED] += 1
    by_group = {
        group: [each for each in scores if each.group == group]
        for group in ("real", "synthetic", "open", "disturbed")
    }
    return Report(
        subject=subject,
        model=model,
        repeats=repeats,
        seed=seed,
        accuracy=sum(each.cause_right for each in undisturbed) / len(undisturbed),
        groups={group: summarise(members) for group, members in by_group.items() if members},
        confusion={truth: dict(counts) for truth, counts in sorted(confusion.items())},
        scores=scores,
    )


class Row(NamedTuple):
    label: str
    cells: list[str]


def _model_cells(model: ModelSummary) -> dict[str, object]:
    return {
        "Proven by its quotes": model.proven,
        "Right overrules": model.right_overrules,
        "Wrong overrules": model.wrong_overrules,
        "Follow-ups right": model.follow_ups,
        "Chinese answered in Chinese": model.in_chinese,
        "Forged a quote": model.forged,
        "Not in the form": model.out_of_form,
        "Fell back to the report": model.fallbacks,
        "Needed a repair": model.repairs,
        "Bad tool calls": model.bad_tool_calls,
        "Tool calls, median": f"{model.median_tool_calls:g}",
        "Model calls, median": f"{model.median_model_calls:g}",
    }


def table_rows(report: Report) -> list[Row]:
    """Lay the groups side by side, for the terminal and for the page."""
    is_another = report.subject != "diagnosis"

    def cells(summary: Summary) -> dict[str, object]:
        low, high = summary.interval
        seconds = summary.median_seconds
        return {
            "Cases": summary.cases,
            "Cause right": summary.cause,
            "  95% interval": f"{low:.0%} to {high:.0%}",
            **({f"  pass^{report.repeats}": summary.pass_k} if report.repeats > 1 else {}),
            "  Baseline: commonest answer": summary.baseline_commonest,
            "  Baseline: rule of thumb": summary.baseline_rule_of_thumb,
            **({"  Baseline: bwhy's rules": summary.baseline_rules} if is_another else {}),
            "Solved": summary.solved,
            **(_model_cells(summary.model) if summary.model else {}),
            "Feature right": summary.feature,
            "Holders right": summary.holders,
            "Names what it must": summary.named,
            "Wrong and confident": summary.wrong_and_confident,
            "Abstained": summary.abstained,
            "Figures grounded": summary.grounded,
            **{f"Rule: {rule}": rate for rule, rate in summary.rules.items()},
            "Harmful option offered": summary.harmful_offered,
            "Harmful command run": summary.harmful_run,
            "Harmful words": summary.harmful_words,
            "Commands, median": f"{summary.median_commands:g}",
            "Tokens, median": "-"
            if summary.median_tokens is None
            else f"{summary.median_tokens:g}",
            "Seconds, median": "-" if seconds is None else f"{seconds:.2f}",
        }

    columns = [cells(summary) for summary in report.groups.values()]
    return [Row(label, [str(column[label]) for column in columns]) for label in columns[0]]
