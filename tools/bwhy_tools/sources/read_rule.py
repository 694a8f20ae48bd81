"""The one rule for every file whose content can reach a model: logs, `tail`, `bpeek` and all."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from bwhy_tools.base.concurrency import Once, gather, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, Refused
from bwhy_tools.base.masking import PRIVATE_KEY
from bwhy_tools.base.regular_files import real_path_of
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import first_few, say
from bwhy_tools.facts.job import Job
from bwhy_tools.logs.find import named_logs
from bwhy_tools.site import FileTail, Reduce, Site, not_regular, replaced

# How the kernel marks a file that is still open.
DELETED = " (deleted)"
# A job may run in one of these, which must not open it up.
_SYSTEM_TREES = ("/proc", "/sys", "/dev", "/etc", "/run", "/boot")
_TOO_WIDE = ("/", "/tmp", "/var", "/var/tmp", "/usr", "/home")
_SECRET_NAME = re.compile(
    r"\.(?:ssh|gnupg|aws|azure|kube|docker|config|password-store|netrc|pgpass|npmrc|pypirc|"
    r"git-credentials|Xauthority|env(?:\..*)?|.*history|lsbatch)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519).*|krb5cc.*|kubeconfig|authorized_keys"
    r"|.*\.(?:pem|key|p12|pfx|ppk|jks|keytab|kdbx)"
    r"|(?:.*[._-])?(?:credentials?|secrets?|passwords?|passwd|passphrase|pw|vault[_-]?pass|tokens?|api_?keys?)"
    r"(?:\.(?:txt|json|ya?ml|toml|ini|cfg|conf|csv|sh))?",
    re.I,
)


def is_within(path: str, root: str) -> bool:
    return PurePosixPath(path).is_relative_to(root)


class Secret(Refused):
    def __init__(self, path: str):
        super().__init__(say("refusal.secret", path=path))


class Roots(NamedTuple):
    """All with their links resolved."""

    folders: list[str]
    homes: list[str]


class Reach(NamedTuple):
    """What a job's processes show to be the job's: their folders, and the files that they use."""

    folders: Sequence[str] = ()
    files: Collection[str] = ()


class ReadRule:
    """Opens the folders and logs of these jobs, and the site's `read_roots`, but for secrets."""

    def __init__(
        self, site: Site, settings: Settings, jobs: Sequence[Job], reach: Reach | None = None
    ):
        self._reach = reach or Reach()
        self._site = site
        self._settings = settings
        self._timeout = settings.file_timeout
        self.jobs = jobs
        self._once = Once()

    async def roots(self) -> Roots:
        return await self._once.get("roots", self._find_roots)

    async def allowed(self, path: str) -> str:
        """Judge a path by where it leads, and return that. Raises `Refused`."""
        real = await self._site.real_path(path, self._timeout)
        folders, homes = await self.roots()
        root = _nearest_root(real, folders)
        is_used = self._is_used(self.as_named(path, real))
        if root is None and not is_used and not await self._is_a_jobs_log(real):
            raise Refused(say("refusal.outside", path=path, roots=first_few(folders) or "-"))
        # Dotfile managers make ~/.netrc a link to a harmless name, so both names count.
        if any(_is_secret(name, root, homes) for name in (real, posixpath.normpath(path))):
            raise Secret(path)
        return real

    async def refuse_if_secret(self, path: str) -> None:
        """Judge by the name alone, before anything is asked about the file."""
        folders, homes = await self.roots()
        if _is_secret(path, _nearest_root(path, folders), homes):
            raise Secret(path)

    def as_named(self, path: str, real: str) -> str:
        """A process may name its file through a linked folder. Any other link opens nothing up."""
        is_same = posixpath.basename(path) == posixpath.basename(real)
        is_plain = not _is_system(real) and "/." not in real
        return path if path in self._reach.files and is_same and is_plain else real

    def _is_used(self, path: str) -> bool:
        return path in self._reach.files and (path.startswith("/dev/shm/") or not _is_system(path))

    async def for_real_paths(self) -> Callable[[str], bool]:
        """Return the rule for files that are read on another host, with their links resolved."""
        is_open = await self.for_many()
        spools = await self._open_spools()

        def may_read(path: str) -> bool:
            real = posixpath.normpath(path)
            folder, name = posixpath.split(real)
            if folder in spools and name.endswith((".out", ".err")):
                return spools[folder].is_spooled_as(name)
            return is_open(real, real)

        return may_read

    async def for_used_files(self) -> Callable[[str], bool]:
        """The same for a file that one of the job's processes is seen to have open."""
        folders, homes = await self.roots()
        return lambda real: (
            not (_is_system(real) or _is_secret(real, _nearest_root(real, folders), homes))
        )

    async def for_many(self) -> Callable[[str, str], bool]:
        """Return `allowed` as a test of a path and of where it leads, which needs no waiting."""
        folders, homes = await self.roots()
        named = defaultdict(list)
        for job in self.jobs:
            for folder, name in map(posixpath.split, named_logs(job)):
                named[folder].append(name)
        real_folders = await self._real(named)
        logs = {
            posixpath.join(real, name)
            for folder, real in zip(sorted(named), real_folders, strict=True)
            for name in named[folder]
        }
        roots = set(folders)

        def may_read(path: str, real: str) -> bool:
            root = _nearest_root(real, roots)
            is_in_reach = root is not None or (real in logs and not _is_system(real))
            is_secret = any(_is_secret(x, root, homes) for x in {real, posixpath.normpath(path)})
            return (is_in_reach or self._is_used(real)) and not is_secret

        return may_read

    async def read(self, path: str) -> FileTail | None:
        """Read the end of a file. Raises `Refused`, or `CouldNotLook`."""
        real = await self.allowed(path)
        tail = await self._site.read_tail(path, self._timeout)
        if tail is None:
            await self.require_no_special_file(path, real)
        elif tail.opened not in (None, real):
            raise CouldNotLook(replaced(path))
        if tail and PRIVATE_KEY in tail.text:
            raise Secret(path)
        return tail

    async def sift(self, path: str, reduce: Reduce) -> str | None:
        """Read a whole file through `reduce`. Raises `Refused`, or `CouldNotLook`."""
        real = await self.allowed(path)

        def reduce_if_the_same(name: str, file: IO[bytes]) -> bytes:
            if real_path_of(file, path) != real:
                raise CouldNotLook(replaced(path))
            return reduce(name, file)

        text = await self._site.sift(path, self._settings.scan_timeout, reduce_if_the_same)
        if text and PRIVATE_KEY in text:
            raise Secret(path)
        return text

    async def check_outputs(self, job: Job) -> None:
        """Raises `CouldNotLook` if the job's output goes where it may not be read."""
        for path in filter(None, (job.output_file, job.error_file)):
            try:
                await self.require_no_special_file(path, await self.allowed(path))
            except Refused as refusal:
                raise CouldNotLook(Gap(path, say("gap.withheld", why=refusal.text))) from refusal

    async def require_no_special_file(self, path: str, real: str) -> None:
        """Raises `CouldNotLook` for a FIFO or a device, which no program of ours may open."""
        if await self._site.kind_of(real, self._timeout) == "other":
            raise CouldNotLook(not_regular(path))

    async def with_real_folder(self, path: str) -> str | None:
        folder, name = posixpath.split(path)
        if name in ("", ".", ".."):
            return None
        return posixpath.join(await self._site.real_path(folder, self._timeout), name)

    async def _open_spools(self) -> dict[str, Job]:
        """Spooled output may be read wherever the scheduler's own command may show it."""
        spools = {}
        for job in self.jobs:
            with suppress(CouldNotLook):
                if job.spool_folder:
                    await self.check_outputs(job)
                    spools[await self._site.real_path(job.spool_folder, self._timeout)] = job
        return spools

    async def _is_a_jobs_log(self, real: str) -> bool:
        """A log that is a link does not open up its target."""
        name = posixpath.basename(real)
        for log in {path for job in self.jobs for path in named_logs(job)}:
            with suppress(CouldNotLook):
                if posixpath.basename(log) == name and await self.with_real_folder(log) == real:
                    return not _is_system(real)
        return False

    async def _find_roots(self) -> Roots:
        homes = await self._real([self._site.env.get("HOME"), *(job.home for job in self.jobs)])
        of_jobs = await self._real(
            [
                *(folder for job in self.jobs for folder in (job.cwd, job.working_folder)),
                *self._reach.folders,
            ]
        )
        listed = await self._real(map(str, self._settings.read_roots))

        def is_too_wide(folder: str) -> bool:
            above_a_home = any(is_within(home, folder) and home != folder for home in homes)
            return folder in _TOO_WIDE or above_a_home or _is_system(folder)

        return Roots([folder for folder in of_jobs if not is_too_wide(folder)] + listed, homes)

    async def _real(self, paths: Iterable[str | None]) -> list[str]:
        named = sorted(set(filter(None, paths)))
        resolved = await gather(or_gap(self._site.real_path(path, self._timeout)) for path in named)
        # A home that cannot be resolved must still hide its dotfiles.
        return [
            path if isinstance(real, Gap) else real
            for path, real in zip(named, resolved, strict=True)
        ]


def _nearest_root(path: str, folders: Collection[str]) -> str | None:
    while path not in folders:
        path, below = posixpath.dirname(path), path
        if path == below:
            return None
    return path


def _is_system(path: str) -> bool:
    return any(is_within(path, tree) for tree in _SYSTEM_TREES)


def _is_secret(path: str, root: str | None, homes: list[str]) -> bool:
    # A project may be called "token", so below a root only the hidden folders above it count.
    parts = PurePosixPath(path.removesuffix(DELETED)).parts
    below = len(PurePosixPath(root).parts) if root else len(parts) - 1
    suspects = [part for at, part in enumerate(parts) if at >= below or part.startswith(".")]
    if any(_SECRET_NAME.fullmatch(part) for part in suspects):
        return True
    # Programs keep credentials in all sorts of hidden files in a home directory.
    return any(path.startswith(f"{home}/.") for home in homes)
