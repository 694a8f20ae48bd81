import os
import subprocess
from datetime import datetime

import pytest
from hypothesis import settings

from farm import Farm
from support.cluster import StandInCluster
from support.model_server import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep every test away from the settings and state of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("BWHY_", "XDG_", "LC_", "LS", "OPENAI_", "KUBE")) or "LICENSE" in name:
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    (home / "site.toml").touch()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("BWHY_SITE_CONFIG", str(home / "site.toml"))
    return home


@pytest.fixture
def cluster(tmp_path):
    return StandInCluster(tmp_path)


@pytest.fixture
def farm(cluster):
    """A whole cluster behind the stand-in commands, which follow it as it is changed."""
    cluster.farm = Farm(datetime.now().astimezone())
    return cluster.farm


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def model(monkeypatch, cluster):
    scripted = ScriptedModel()
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    cluster.variables |= {"OPENAI_BASE_URL": scripted.url, "BWHY_MODEL": "scripted"}
    yield scripted
    scripted.close()


@pytest.fixture
def gbk_locale(tmp_path):
    """The variables of a Chinese locale that is built for the test."""
    build = ["localedef", "--inputfile=POSIX", "--charmap=GBK", tmp_path / "zh_CN.GBK"]
    subprocess.run(build, capture_output=True)
    if not (tmp_path / "zh_CN.GBK" / "LC_CTYPE").exists():
        pytest.skip("no GBK locale can be built: install Debian's locales")
    return {"LOCPATH": str(tmp_path), "LANG": "zh_CN.GBK"}
