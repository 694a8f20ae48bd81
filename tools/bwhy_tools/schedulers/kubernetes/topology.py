"""Volcano's task-topology annotations, and the ways in which they are dropped without a word."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.gang import AffinityRule, Defect, Engine, EventReason, SchedulerEvent
from bwhy_tools.schedulers.kubernetes.custom_objects import VolcanoJob
from bwhy_tools.schedulers.kubernetes.installation import release_of
from bwhy_tools.schedulers.kubernetes.nodes import requests_of

PREFIX = "volcano.sh/task-topology-"
AFFINITY, ANTI_AFFINITY = f"{PREFIX}affinity", f"{PREFIX}anti-affinity"
ORDER = f"{PREFIX}task-order"

BACKFILL_SCORES_FROM = (1, 8, 2, 0)
# Before this, a task's name is taken to be the next-to-last piece of its pod's name.
NO_TASK_FOUND_FROM = (1, 9, 0, 0)
MENDED_IN = (1, 10, 0, 0)

# For each annotation, its groups of task names.
Groups = dict[str, list[list[str]]]


def read_groups(annotations: Mapping[str, str]) -> Groups:
    """Split as Volcano does, which trims nothing and skips empty names."""
    groups = {}
    for key in (AFFINITY, ANTI_AFFINITY, ORDER):
        text = annotations.get(key, "")
        parts = [text] if key == ORDER else text.split(";")
        names = [[name for name in part.split(",") if name] for part in parts]
        if any(names):
            groups[key] = [group for group in names if group]
    return groups


def meant_task(name: str, tasks: Sequence[str]) -> str | None:
    """Guess the task that a name was meant for, if exactly one suggests itself."""
    plain = name.strip().lower()
    guesses = (
        [task for task in tasks if task == plain],
        [task for task in tasks if plain.endswith(f"-{task}") or task.endswith(f"-{plain}")],
        [task for task in tasks if plain and task.startswith(plain)],
        difflib.get_close_matches(plain, tasks, n=2, cutoff=0.7),
    )
    return next((guess[0] for guess in guesses if len(guess) == 1), None)


def as_meant(groups: Groups, tasks: Sequence[str]) -> Groups:
    return {
        key: [list(dict.fromkeys(meant_task(n, tasks) or n for n in group)) for group in each]
        for key, each in groups.items()
    }


def rules_of(groups: Groups) -> tuple[AffinityRule, ...]:
    return tuple(
        AffinityRule(key == AFFINITY, tuple(group))
        for key in (ANTI_AFFINITY, AFFINITY)
        for group in groups.get(key, ())
    )


def logged_error(log: str, source: str, group_name: str) -> SchedulerEvent | None:
    found = re.search(
        rf"task (.{{1,253}}?) (?:do not exist|is duplicated?) in job <{re.escape(group_name)}>", log
    )
    return SchedulerEvent(EventReason.NO_NODE, found[0], source, found[1]) if found else None


class Setting(NamedTuple):
    """All that decides whether a job's annotations work."""

    job: VolcanoJob
    source: str
    groups: Groups
    reached_the_group: bool
    engine: Engine
    plugins: tuple[set[str], str] | None
    logged: SchedulerEvent | None


def defects(setting: Setting) -> tuple[Defect, ...]:
    """Of those that are certain, the one whose fix also covers the rest comes first."""
    version, off = _old_version(setting), _plugin_off(setting)
    first = (version, off) if version and version.variant == "version" else (off, version)
    found = (*first, _bad_name(setting), _late_edit(setting), _no_requests(setting))
    return tuple(sorted(filter(None, found), key=lambda defect: not defect.is_certain))


def _tasks_with_pods(setting: Setting) -> list[str]:
    """Volcano finds tasks by their pods, so one with no replicas is unknown to it."""
    return [task.name for task in setting.job.spec.tasks if task.replicas]


def _named(setting: Setting) -> list[str]:
    return [name for each in setting.groups.values() for group in each for name in group]


def _plugin_off(setting: Setting) -> Defect | None:
    if setting.plugins is None or "task-topology" in setting.plugins[0] or setting.logged:
        return None
    return Defect("off", say("topology.off"), setting.plugins[1])


def _bad_name(setting: Setting) -> Defect | None:
    tasks = _tasks_with_pods(setting)
    for name in _named(setting):
        if name not in tasks:
            key = "topology.space" if name.strip() in tasks else "topology.unknown_name"
            if any(task.name == name for task in setting.job.spec.tasks):
                key = "topology.no_replicas"
            return Defect("name", say(key, name=name, tasks=tasks[:8]), setting.source)
    for group in (group for each in setting.groups.values() for group in each):
        if repeated := [name for name in group if group.count(name) > 1]:
            return Defect("name", say("topology.repeated", name=repeated[0]), setting.source)
    return None


def _old_version(setting: Setting) -> Defect | None:
    engine, tasks = setting.engine, _tasks_with_pods(setting)
    release = release_of(engine.version)
    named = [meant_task(name, tasks) or "" for name in _named(setting)]
    hyphenated = [name for name in named if "-" in name]
    logged = setting.logged
    missed = logged.subject if logged and "exist" in logged.text else ""
    # Any version logs this while a task's pods are still being made, so a release overrules it.
    is_shown = missed in tasks and release is None
    finds_no_task = release is not None and NO_TASK_FOUND_FROM <= release < MENDED_IN
    if finds_no_task or (is_shown and "-" not in missed):
        why = say("topology.version", which=_which(engine))
        return Defect("version", why, engine.source)
    if not hyphenated or (release and release >= NO_TASK_FOUND_FROM):
        return None
    name = hyphenated[0]
    why = say("topology.hyphen", which=_which(engine), name=name, seen=name.split("-")[-1])
    if release or is_shown:
        return Defect("hyphen", why, engine.source)
    # Renaming would not help if an unknown version turned out to be another one.
    return Defect("unexplained", why, engine.source, is_certain=False)


def _which(engine: Engine) -> Text:
    if release_of(engine.version):
        return say("topology.release", version=engine.version)
    return say("topology.no_release")


def _late_edit(setting: Setting) -> Defect | None:
    if setting.reached_the_group:
        return None
    return Defect("edited", say("topology.edited"), setting.source)


def _no_requests(setting: Setting) -> Defect | None:
    release, named = release_of(setting.engine.version), _named(setting)
    for task in setting.job.spec.tasks:
        asks_nothing = requests_of(task.template.spec).keys() == {"pods"}
        if task.name in named and asks_nothing and release and release < BACKFILL_SCORES_FROM:
            why = say("topology.no_requests", name=task.name, version=setting.engine.version)
            return Defect("no-requests", why, setting.source)
    return None
