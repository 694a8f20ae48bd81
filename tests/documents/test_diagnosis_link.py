"""A diagnosis points to the page that quotes its decisive line."""

import subprocess
import sys

import pytest

from bwhy_tools.documents.index import Hit
from bwhy_tools.documents.page import Piece
from bwhy_tools.documents.ranking import message_of, quoting
from support.incident import feature

PAGE = '# Seats\n\nIf the log says "Waiting for license Solver_Pro", try the night queue.'


@pytest.fixture
def waiting(cluster, docs):
    cluster.incident.output("Waiting for license Solver_Pro\n")
    cluster.incident.licenses(feature("Solver_Pro", 1, ["bo ws1"]))
    cluster.variables["BWHY_DOCS_DIRS"] = str(docs.folder)
    return cluster


def test_the_passage_is_shown_and_is_no_evidence(waiting, docs):
    docs.write("other.md", "Each license has an owner. Waiting rooms are upstairs.")
    [without] = waiting.json("7")
    path = docs.write("seats.md", PAGE)
    [linked] = waiting.json("7")
    assert without["document"] is None
    assert linked["document"] == {"path": str(path), "title": "Seats", "text": PAGE[9:]}
    assert linked["cause"] == without["cause"] == "license-wait"
    assert "night" not in str(linked | {"document": None})
    for style in ([], ["--markdown"]):
        assert "the night queue" in " ".join(waiting.run("7", *style).stdout.split())


def test_a_missing_folder_costs_no_diagnosis(waiting, docs):
    docs.folder.rmdir()
    [diagnosis] = waiting.json("7")
    assert (diagnosis["cause"], diagnosis["document"]) == ("license-wait", None)


def test_a_replay_reads_no_documents(waiting, docs):
    docs.write("seats.md", PAGE)
    diagnosis = waiting.incident.diagnose(docs_dirs=[docs.folder], state_dir=docs.state)
    assert diagnosis.document is None
    assert not docs.state.exists()


def test_with_no_folders_nothing_of_the_search_is_imported(waiting):
    del waiting.variables["BWHY_DOCS_DIRS"]
    argv = [sys.executable, "-X", "importtime", "-m", "bwhy_agent", "7"]
    done = subprocess.run(argv, env=waiting.install(), capture_output=True, text=True, check=True)
    assert "bwhy_tools.documents" not in done.stderr


@pytest.mark.parametrize(
    ("line", "heading", "text", "is_linked"),
    [
        ("OSError: [Errno 122] Disk quota exceeded: '/a/b'", "", "On disk quota exceeded, rm.", 1),
        ("TERM_MEMLIMIT: job killed after reaching a limit", "", "TERM_MEMLIMIT: ask for more.", 1),
        ("QOSMaxCpuPerUserLimit", "", "At QOSMaxCpuPerUserLimit, wait.", 1),
        ("/var/run.sh:行11: vasp: 未找到命令", "", "提示未找到命令时请加载模块。", 1),
        ("Priority", "Priority", "Others are ahead.", 1),
        ("Priority", "Support", "Tickets have a priority.", 0),
        ("RuntimeError: shapes differ", "", "A RuntimeError means no GPU.", 0),
        ("UVM_ERROR scoreboard mismatch", "", "Count each UVM_ERROR.", 0),
        ("Disk quota exceeded", "", "Time exceeded? The disk has no quota.", 0),
        ("error: job failed", "", "Mail us on error: job failed.", 0),
        ("All mesher seats are in use. Waiting in the queue.", "", "Time waiting in the queue", 0),
    ],
)
def test_only_a_passage_that_quotes_the_line_is_linked(line, heading, text, is_linked):
    hit = Hit("a.md", "", Piece("Guide", heading, text), 1, 1)
    assert quoting(message_of(line), [hit]) == (hit if is_linked else None)


def test_a_long_passage_starts_near_the_quoted_words():
    text = "Other codes mean other things. " * 15 + "At QOSMaxCpuPerUserLimit, wait."
    hit = quoting("QOSMaxCpuPerUserLimit", [Hit("a.md", "", Piece("Guide", "", text), 1, 1)])
    assert "QOSMaxCpuPerUserLimit" in hit.piece.text[:200]
