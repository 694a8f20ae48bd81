"""The amounts that an option asks for."""

from support.cases import load_case
from support.incident import diagnose


def test_a_retry_gets_more_cpu_time_than_the_job_had_used_past_its_limit():
    # Its limit was 60 min, and it had used 350.
    found = diagnose(load_case("ibm/ibm-025"))
    assert ["bmod", "-c", "700", "4711"] in found.actions[1].commands
