"""Recording an incident, so that it can be replayed, shared and scored."""

from collections.abc import Mapping

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.settings import RECORDED_SETTINGS
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.destinations import other_queue
from bwhy_tools.collect.process_tree import PREFIX, collect_tree, parse_pid
from bwhy_tools.collect.rounds import collect
from bwhy_tools.licenses.servers import license_variables
from bwhy_tools.regression.examine import examine_jobs
from bwhy_tools.regression.selection import choose, read_words
from bwhy_tools.remediation.set_options import options_for_regression
from bwhy_tools.service.capture_files import files_for_readers
from bwhy_tools.service.core import Service
from bwhy_tools.service.read_file import log_encoding
from bwhy_tools.site.recorder import RecorderSite
from bwhy_tools.site.recording import Recording
from bwhy_tools.sources.cache import Sources


async def capture(service: Service, typed: str, progress: Progress) -> Recording:
    """Ask every source, needed or not, and the changing ones twice."""
    plain = service.sources()
    site, settings = plain.site, plain.settings
    recorder = RecorderSite(site)
    sources = Sources(recorder, settings, service.history_path)
    evidence: Evidence | None
    if typed.startswith(PREFIX):
        evidence = await collect_tree(sources, parse_pid(typed), progress, Depth.EVERYTHING)
        job_id, source, learned_settings = evidence.job.id, "a process tree", dict[str, object]()
    else:
        [job_id] = service.job_ids([typed])
        evidence = await _ask_about(sources, job_id, progress)
        source, learned_settings = await _about_the_site(sources, job_id)
    own_settings = settings.model_dump(include=set(RECORDED_SETTINGS), exclude_defaults=True)
    return Recording(
        format=1,
        recorded_at=recorder.started,
        user=site.user,
        job=job_id,
        host=site.host if recorder.commands else None,
        source=source,
        env=_environment(site.env, [file.path for file in recorder.files()])
        if recorder.commands
        else {},
        settings=own_settings | learned_settings,
        commands=recorder.commands,
        files=recorder.files(),
        job_files=await files_for_readers(plain, evidence, log_encoding(service))
        if evidence
        else [],
        file_errors=recorder.file_errors,
        history=recorder.history,
        digests=recorder.digests,
        links=recorder.links,
        cut_folders=sorted(recorder.cut_folders),
        **(recorder.used_api.recorded() if recorder.used_api else {}),
    )


def _environment(env: Mapping[str, str], paths: list[str]) -> dict[str, str]:
    """Keep what names license servers, and the folders of ~/.flexlmrc and lsf.conf."""
    files = {"HOME": ".flexlmrc", "LSF_ENVDIR": "lsf.conf"}
    folders = {name: env[name] for name in files if f"{env.get(name)}/{files[name]}" in paths}
    return license_variables(env) | folders


async def _ask_about(sources: Sources, job_id: str, progress: Progress) -> Evidence | None:
    """An array has no evidence of its own."""
    scheduler = sources.scheduler_of(job_id)
    job, *other_elements = map(sources.access.require_visible, await scheduler.find_jobs(job_id))
    if other_elements:
        chosen = await choose(sources, read_words([job_id]), None, None)
        await options_for_regression(sources, await examine_jobs(chosen, sources, progress))
        return None
    evidence, _ = await both(
        collect(sources, job, progress, Depth.EVERYTHING), scheduler.ask_everything(job)
    )
    if evidence.survey is None:
        await other_queue(sources, evidence, job)
    return evidence


async def _about_the_site(sources: Sources, job_id: str) -> tuple[str, dict[str, object]]:
    """Return the scheduler's name, and the settings that a replay needs."""
    scheduler = sources.scheduler_of(job_id)
    cluster = await or_gap(scheduler.cluster())
    name = "" if isinstance(cluster, Gap) else f"{cluster.product} {cluster.version}"
    return name, await scheduler.settings_to_record()
