"""lint-imports compares siblings, and so misses a circle through a package's `__init__`."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_any_way_however_late():
    graph = grimp.build_graph("bwhy_tools", "bwhy_agent", "bwhy_evals", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 100
