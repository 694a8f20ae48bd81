"""The entry in the registry for Volcano and Koordinator."""

from bwhy_tools.base.settings import Settings
from bwhy_tools.schedulers import BackEnd, Scheduler
from bwhy_tools.schedulers.kubernetes.job_ids import is_reference, parse_reference
from bwhy_tools.site import Site


def _connect(site: Site, settings: Settings) -> Scheduler:
    # Imported on use, to keep the start quick.
    from bwhy_tools.schedulers.kubernetes.scheduler import KubernetesScheduler

    return KubernetesScheduler(site, settings)


KUBERNETES = BackEnd(
    name="kubernetes",
    connect=_connect,
    id_pattern=r"(?:vcjob|gang)/[a-z0-9-]+/[\w.-]*[A-Za-z0-9]",
    is_own_id=is_reference,
    parse_id=lambda typed: str(parse_reference(typed)),
)
