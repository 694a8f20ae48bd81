import pytest

from release.releases import stored
from release.stage import Stage


@pytest.fixture
def stage(release, tmp_path):
    with Stage(tmp_path, stored(release)) as here:
        yield here
