"""A vcjob written out again so that its placement wishes work on this cluster."""

import copy
from collections.abc import Collection
from typing import Any

import yaml

from bwhy_tools.base.masking import MASK, mask_secrets
from bwhy_tools.facts.gang import AffinityRule
from bwhy_tools.schedulers.kubernetes.members import HOSTNAME
from bwhy_tools.schedulers.kubernetes.topology import ORDER, PREFIX, Groups, as_meant, rules_of
from bwhy_tools.site.api import Document

JOB_LABEL, TASK_LABEL = "volcano.sh/job-name", "volcano.sh/task-spec"
_MENDED_IN_PLACE = {"name", "hyphen", "edited"}


def corrected_manifest(document: Document, groups: Groups, variants: Collection[str]) -> str | None:
    """Return None where the wishes cannot be guessed, or no manifest would help."""
    job = _as_submitted(document)
    tasks = job["spec"].get("tasks", [])
    names = [task.get("name", "") for task in tasks]
    with_pods = [task.get("name", "") for task in tasks if task.get("replicas")]
    groups = as_meant(groups, names)
    named = {name for each in groups.values() for group in each for name in group}
    if not named <= set(with_pods):
        return None
    renamed = {name: name.replace("-", "") for name in named if "hyphen" in variants}
    would_collide = len({renamed.get(name, name) for name in names}) < len(names)
    notes = []
    if variants and set(variants) <= _MENDED_IN_PLACE and not would_collide:
        _rename(job, groups, renamed)
        if renamed:
            notes.append("Task names are part of host names and variables: check what uses them.")
    elif rules := rules_of(groups):
        for task in tasks:
            _add_pod_affinity(task, job["metadata"]["name"], rules)
        notes.append("Pods that must be apart now stay pending if there are too few nodes.")
    else:
        return None
    text: str = yaml.safe_dump(_masked(job), sort_keys=False, allow_unicode=True)
    if MASK in text:
        notes.append(f"Put back each value that reads {MASK}.")
    notes.append("To delete the job and submit this: kubectl replace --force -f FILE")
    return "".join(f"# {note}\n" for note in notes) + text


def _as_submitted(document: Document) -> Document:
    metadata = document["metadata"]
    kept = {key: metadata[key] for key in ("name", "namespace", "labels") if key in metadata}
    kept["annotations"] = {
        key: value
        for key, value in metadata.get("annotations", {}).items()
        if not key.startswith((PREFIX, "kubectl.kubernetes.io/"))
    }
    head = {"apiVersion": document["apiVersion"], "kind": document["kind"], "metadata": kept}
    return copy.deepcopy(head | {"spec": document["spec"]})


def _rename(job: Document, groups: Groups, renamed: dict[str, str]) -> None:
    def new(names: list[str]) -> list[str]:
        return [renamed.get(name, name) for name in names]

    for key, each in groups.items():
        separator = "," if key == ORDER else ";"
        job["metadata"]["annotations"][key] = separator.join(",".join(new(group)) for group in each)
    for task in job["spec"]["tasks"]:
        [task["name"]] = new([task["name"]])
        if "name" in task.get("dependsOn", {}):
            task["dependsOn"]["name"] = new(task["dependsOn"]["name"])


def _add_pod_affinity(task: Document, job_name: str, rules: tuple[AffinityRule, ...]) -> None:
    for rule in rules:
        if task["name"] not in rule.tasks:
            continue
        others = [name for name in rule.tasks if name != task["name"]] or [task["name"]]
        selector = {
            "matchLabels": {JOB_LABEL: job_name},
            "matchExpressions": [{"key": TASK_LABEL, "operator": "In", "values": others}],
        }
        term: Document = {"labelSelector": selector, "topologyKey": HOSTNAME}
        spec = task.setdefault("template", {}).setdefault("spec", {})
        kind, strength = "podAntiAffinity", "required"
        # Required affinity between two tasks would leave each waiting for the other.
        if rule.together:
            kind, strength = "podAffinity", "preferred"
            term = {"weight": 100, "podAffinityTerm": term}
        terms = spec.setdefault("affinity", {}).setdefault(kind, {})
        terms.setdefault(f"{strength}DuringSchedulingIgnoredDuringExecution", []).append(term)


def _masked(value: Any) -> Any:
    """The manifest may reach a model, so it carries no literal environment value."""
    if isinstance(value, dict):
        masked = {key: _masked(item) for key, item in value.items()}
        for variable in masked.get("env") or ():
            if isinstance(variable, dict) and "value" in variable:
                variable["value"] = MASK
        return masked
    if isinstance(value, list):
        items = [_masked(item) for item in value]
        for position, option in enumerate(value[:-1]):
            if isinstance(option, str) and mask_secrets(f"{option} value").endswith(MASK):
                items[position + 1] = MASK
        return items
    return mask_secrets(value) if isinstance(value, str) else value
