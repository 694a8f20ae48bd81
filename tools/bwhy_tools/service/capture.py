"""Recording an incident, so that it can be replayed, shared and scored."""

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.settings import RECORDED_SETTINGS
from bwhy_tools.collect.rounds import collect
from bwhy_tools.licenses.servers import license_variables
from bwhy_tools.remediation.destinations import other_queue
from bwhy_tools.service.core import Service
from bwhy_tools.site.recorder import RecorderSite
from bwhy_tools.site.recording import Recording
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.jobs import one_job


async def capture(service: Service, job_id: str, progress: Progress) -> Recording:
    """Ask every source, needed or not, and the changing ones twice."""
    plain = service.sources()
    site, settings = plain.site, plain.settings
    recorder = RecorderSite(site)
    sources = Sources(recorder, settings, service.history_path)
    job = await one_job(sources, job_id)
    scheduler = sources.scheduler_of(job_id)
    evidence, learned_settings = await both(
        collect(sources, job, progress, everything=True), scheduler.ask_everything(job)
    )
    if evidence.survey is None:
        await other_queue(sources, job, job.run_limit_seconds)
    cluster = await or_gap(scheduler.cluster())
    own_settings = settings.model_dump(include=set(RECORDED_SETTINGS), exclude_defaults=True)
    return Recording(
        format=1,
        recorded_at=recorder.started,
        user=site.user,
        job=job_id,
        source="" if isinstance(cluster, Gap) else f"{cluster.product} {cluster.version}",
        env=license_variables(site.env) if recorder.commands else {},
        settings=own_settings | learned_settings,
        commands=recorder.commands,
        files=recorder.files(),
        file_errors=recorder.file_errors,
        history=recorder.history,
        links=recorder.links,
        cut_folders=sorted(recorder.cut_folders),
        **(recorder.used_api.recorded() if recorder.used_api else {}),
    )
