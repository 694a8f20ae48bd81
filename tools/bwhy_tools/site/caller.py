"""The server's machine, as far as one caller may see it."""

import os
import pwd
from collections.abc import Collection, Mapping
from functools import cached_property

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.site.live import LiveSite


class CallerSite(LiveSite):
    """Users choose their jobs' paths, so what counts is the owner of the file that was opened."""

    def __init__(self, name: str, log_encoding: str | None = None, public: Collection[str] = ()):
        """`public` are the files that any user may read."""
        super().__init__(log_encoding)
        self._name = name
        self._public = public

    @property
    def user(self) -> str:
        return self._name

    @cached_property
    def env(self) -> Mapping[str, str]:
        home = {"HOME": self._account.pw_dir} if self._account else {}
        return {name: value for name, value in os.environ.items() if name != "HOME"} | home

    @cached_property
    def _account(self) -> pwd.struct_passwd | None:
        try:
            return pwd.getpwnam(self._name)
        except KeyError:
            return None

    def may_see(self, status: os.stat_result) -> bool:
        return self._account is not None and status.st_uid == self._account.pw_uid

    def check_opened(self, path: str, status: os.stat_result) -> None:
        if not self.may_see(status) and path not in self._public:
            raise CouldNotLook(Gap(path, say("gap.not_yours", user=self._name)))
