"""The command that a site puts in front of license queries, which may submit a job."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import PROBE_NAME
from bwhy_tools.schedulers import Probe, launch
from bwhy_tools.schedulers.registry import LAUNCHERS
from bwhy_tools.site import Command, Site


def prefixed(site: Site, settings: Settings, program: Sequence[str], query: Command) -> Command:
    """Complete a command that holds only the arguments of a license query."""
    prefix = settings.license_prefix
    if not prefix:
        return replace(query, argv=[*program, *query.argv])
    launcher = LAUNCHERS.get(posixpath.basename(prefix[0]))
    if launcher is None:
        return replace(query, argv=launch.behind_prefix([*prefix, *program], query.argv))
    if settings.read_only:
        raise CouldNotLook(Gap(f"{program[-1]} {query.source}", say("gap.prefix_submits")))
    named = [prefix[0], "-J", PROBE_NAME, *_without_job_name(prefix[1:])]
    # A job whose launcher is cut off would stay pending.
    return replace(
        query,
        argv=launch.behind_prefix([*named, *program], query.argv),
        on_cut=partial(launcher.withdraw, site),
        gist=Probe([*program, *query.argv]).gist_behind(f"^{re.escape(prefix[0])} "),
    )


def _without_job_name(options: Sequence[str]) -> list[str]:
    kept = []
    words = iter(options)
    for word in words:
        if word in ("-J", "--job-name"):
            next(words, None)
        elif not re.match("-J.|--job-name=", word):
            kept.append(word)
    return kept
