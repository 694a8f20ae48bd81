"""The benchmark of `bwhy docs`: a query over made-up pages, with its check for changed files."""

import random
import string
import tempfile
from functools import partial
from itertools import accumulate
from pathlib import Path

import anyio
from timing import median_seconds

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.documents import search_documents

PAGES = 5000
COMMON = "job queue node memory limit license 作业 队列 内存 限制"
QUERIES = {
    "rare words": "how do I renew my kerberos ticket",
    "words of nearly every page": "why is my job over the memory limit of the queue",
    "Chinese": "作业为什么超过内存限制",
}


def write_pages(folder, pages=PAGES):
    """Each has 300 words in three sections. As in real text, a few words are most of it."""
    rng = random.Random(1)
    made_up = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(20_000)]
    words = [*made_up[:10], *COMMON.split(), *made_up[10:]]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    forms = {"md": "## {}\n\n{}\n\n", "html": "<h2>{}</h2><p>{}</p>", "txt": "{}\n\n{}\n\n"}

    def text(count):
        return " ".join(rng.choices(words, cum_weights=weights, k=count))

    for number in range(pages):
        suffix, form = list(forms.items())[number % 3]
        path = folder / str(number % 50) / f"{number}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(form.format(text(3), text(97)) for _ in range(3)), encoding="utf-8")
    (folder / "0" / "0.md").write_text("Renew a Kerberos ticket with kinit.", encoding="utf-8")


def site_documents():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pages(folder / "docs")
        settings = Settings(docs_dirs=[folder / "docs"], state_dir=folder / "state")
        search = partial(anyio.run, search_documents, Service(settings, Wording()))
        first = median_seconds(partial(search, "job"), 1)
        megabytes = sum(path.stat().st_size for path in settings.state_dir.iterdir()) / 2**20
        print(f"indexing {PAGES:,} pages: {first:.1f} s, {megabytes:.0f} MB")
        for kind, query in QUERIES.items():
            assert search(query).passages
            seconds = median_seconds(partial(search, query), 21)
            print(f"a query over {PAGES:,} pages, {kind}: {seconds:.3f} s")
