import pytest

from release.releases import stored
from release.stage import Stage
from support.warm import start_forkserver


@pytest.fixture
def stage(release, tmp_path):
    with Stage(tmp_path, stored(release)) as here:
        yield here


@pytest.fixture(scope="session", autouse=True)
def warm_forks():
    """A stage would start the one forkserver cold, and slow every later test of this worker."""
    start_forkserver()
