"""Loads this folder as a package of its own, so that nothing else of bwhy is imported."""

import importlib
import importlib.util
import sys

if __name__ == "__main__":
    folder = sys.path[0]
    spec = importlib.util.spec_from_file_location(
        "inspector", f"{folder}/__init__.py", submodule_search_locations=[folder]
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["inspector"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("inspector.main").main(sys.argv[1:])
