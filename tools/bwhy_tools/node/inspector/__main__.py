"""Loads this folder as a package of its own, so that nothing else of bwhy is imported."""

import importlib
import importlib.util
import os
import sys

_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279, "ppc64le": 360}
_MFD_CLOEXEC = 1


def _memfd_create(name: str, flags: int = _MFD_CLOEXEC) -> int:
    """RHEL 7's kernel has this call. Its glibc lacks it, and so does a Python built for it."""
    import ctypes

    number = _MEMFD_CREATE.get(os.uname().machine, -1)
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor: int = libc.syscall(ctypes.c_long(number), name.encode(), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create")
    return descriptor


if __name__ == "__main__":
    if not hasattr(os, "memfd_create"):
        os.memfd_create = _memfd_create
    folder = sys.path[0]
    spec = importlib.util.spec_from_file_location(
        "inspector", f"{folder}/__init__.py", submodule_search_locations=[folder]
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["inspector"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("inspector.main").main(sys.argv[1:])
