"""Whether a shared server's caller could read a document from their own account.

A log must be the caller's own. A document is someone else's, so its permissions decide.
"""

import errno
import os
import pwd
import struct
from pathlib import Path

from bwhy_tools.documents.files import stamp_of

READ, ENTER = 4, 1
# The tags of a POSIX ACL's entries, from linux/posix_acl.h.
_USER, _OWNING_GROUP, _GROUP = 2, 4, 8


class Reader:
    """A name that has no account here may read what everyone may."""

    def __init__(self, name: str):
        self._uid: int | None = None
        self._groups: set[int] = set()
        try:
            account = pwd.getpwnam(name)
        except KeyError:
            return
        self._uid, self._groups = account.pw_uid, set(os.getgrouplist(name, account.pw_gid))

    def may_read(self, path: str, stamp: str | None = None) -> bool:
        """With `stamp`, the path must still lead to the very file that was indexed."""
        try:
            real = Path(os.path.realpath(path, strict=True))
            status = real.lstat()
            above = {*real.parents, *Path(path).parents}
            above |= {each for folder in Path(path).parents for each in folder.resolve().parents}
            return (
                stamp in (None, stamp_of(status))
                and self._allows(real, status, READ)
                and all(self._allows(folder, folder.stat(), ENTER) for folder in above)
            )
        except (OSError, RuntimeError):
            return False

    def _allows(self, path: Path, status: os.stat_result, wanted: int) -> bool:
        if status.st_uid == self._uid:
            return bool(status.st_mode >> 6 & wanted)
        # With an ACL, the group's bits are a mask over its entries.
        mask = status.st_mode >> 3 & wanted
        entries = _acl(path) or [(_OWNING_GROUP, mask, 0)]
        as_user = [bits for tag, bits, who in entries if tag == _USER and who == self._uid]
        as_member = [
            bits
            for tag, bits, who in entries
            if (tag == _GROUP and who in self._groups)
            or (tag == _OWNING_GROUP and status.st_gid in self._groups)
        ]
        if granted := as_user or as_member:
            return any(bits & mask for bits in granted)
        return bool(status.st_mode & wanted)


def _acl(path: Path) -> list[tuple[int, int, int]]:
    if not hasattr(os, "getxattr"):
        return []
    try:
        return list(struct.iter_unpack("<HHI", os.getxattr(path, "system.posix_acl_access")[4:]))
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return []
        raise
