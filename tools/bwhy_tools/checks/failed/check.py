"""Why did the job fail? What the scheduler states comes before what its logs say."""

from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed import endings, first_cause
from bwhy_tools.checks.finding import Finding


def check_failed(evidence: Evidence) -> Finding | None:
    checks = (
        endings.stated_ending,
        endings.killed_by_someone,
        endings.over_a_limit,
        endings.warned_of_the_limit,
        first_cause.by_log_and_exit_code,
    )
    return next((finding for check in checks if (finding := check(evidence))), None)
