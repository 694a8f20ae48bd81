import anyio
import pytest

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.documents import search_documents


class Docs:
    def __init__(self, folder):
        self.folder, self.state = folder / "docs", folder / "state"
        self.folder.mkdir()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def service(self, **settings):
        usual = {"docs_dirs": [self.folder], "state_dir": self.state}
        return Service(Settings(**usual | settings), Wording())

    def search(self, query, **settings):
        return anyio.run(search_documents, self.service(**settings), query)

    def names(self, query, **settings):
        return [each.path.rpartition("/")[2] for each in self.search(query, **settings).passages]

    @property
    def index(self):
        [path] = self.state.glob("documents-*.db")
        return path


@pytest.fixture
def docs(tmp_path):
    return Docs(tmp_path)
