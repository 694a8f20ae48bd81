"""A document reaches only those who may read it."""

import os
import pwd
import struct
import tempfile
from pathlib import Path

import anyio
import pytest

from bwhy_tools.facts.caller import Caller
from bwhy_tools.service.documents import search_documents
from bwhy_tools.service.shared import SharedService

ME, OTHER = pwd.getpwuid(os.getuid()).pw_name, "nobody"


@pytest.fixture
def tmp_path():
    """Pytest's own is closed to other accounts."""
    usual = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)
    os.umask(usual)


def seen_by(docs, name, role="user"):
    service = SharedService(docs.service(), lambda: Caller(name, role))
    return anyio.run(search_documents, service, "quota").model_dump_json()


@pytest.mark.parametrize("caller", [(OTHER, "user"), (OTHER, "operator"), ("no-account", "user")])
def test_a_caller_gets_neither_the_text_nor_the_name_of_a_closed_file(docs, tmp_path, caller):
    docs.write("open.md", "quota for all")
    docs.write("closed.md", "quota closed by mode").chmod(0o600)
    docs.write("closed.txt", b"\0\0\1\0\0\2").chmod(0o600)
    docs.write("inner/a.md", "quota closed by folder").parent.chmod(0o700)
    (tmp_path / "private").mkdir(mode=0o700)
    (tmp_path / "private" / "b.md").write_text("quota closed behind a link")
    (docs.folder / "link.md").symlink_to(tmp_path / "private" / "b.md")
    assert seen_by(docs, ME).count("quota closed") == 3
    assert "quota for all" in seen_by(docs, *caller)
    assert "closed" not in seen_by(docs, *caller)


def test_closing_a_folder_takes_effect_at_once(docs):
    path = docs.write("inner/a.md", "quota rules")
    assert "rules" in seen_by(docs, OTHER)
    path.parent.chmod(0o700)
    assert "rules" not in seen_by(docs, OTHER)


def test_closed_files_do_not_crowd_out_an_open_one(docs):
    docs.write("closed.md", "# Quota\n\nquota quota\n\n" * 300).chmod(0o600)
    docs.write("open.md", "There is a quota for all of us.")
    assert "for all" in seen_by(docs, OTHER)


@pytest.mark.parametrize(("own_bits", "others_bits"), [(4, 0), (0, 4)])
def test_an_acl_that_names_the_caller_decides(docs, own_bits, others_bits):
    uid = pwd.getpwnam(OTHER).pw_uid
    entries = [(1, 6, 0), (2, own_bits, uid), (4, 4, 0), (16, 4, 0), (32, others_bits, 0)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
    try:
        os.setxattr(docs.write("a.md", "quota rules"), "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    assert ("rules" in seen_by(docs, OTHER)) == bool(own_bits)


def test_secrets_are_no_documents_even_for_their_owner(docs, private_home):
    docs.write("passwords.txt", "quota one")
    docs.write("key.md", "quota\n\n-----BEGIN PRIVATE KEY-----")
    (private_home / ".ssh").mkdir()
    for name in (".ssh/notes.txt", "diary"):
        (private_home / name).write_text("quota two")
        (docs.folder / f"{Path(name).stem}.md").symlink_to(private_home / name)
    assert docs.names("quota") == []


def test_a_folder_beside_the_users_settings_is_searched(docs, private_home):
    folder = private_home / ".config" / "bwhy" / "docs"
    folder.mkdir(parents=True)
    (folder / "a.md").write_text("quota")
    assert docs.names("quota", docs_dirs=[folder]) == ["a.md"]
