"""The table as a tree, in which an array or a flow is one line until it is opened."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from bwhy_tools.base.wording import Wording, say
from bwhy_tools.facts.job_sets import in_order, name_of_set, number_and_index
from bwhy_tools.report import job_table
from bwhy_tools.report.job_table import Cells
from bwhy_tools.results.job_table import JobRow, JobTable

# A job that lies deeper in a flow starts a tree of its own.
MAX_DEPTH = 4


@dataclass
class Node:
    key: str
    row: JobRow | None  # None for an array
    members: list["Node"] = field(default_factory=list)
    depth: int = 0

    @cached_property
    def rows(self) -> list[JobRow]:
        return [*filter(None, [self.row]), *(row for x in self.members for row in x.rows)]

    @cached_property
    def worst(self) -> JobRow:
        return min(self.rows, key=lambda row: row.standing.rank)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(row.why for row in sorted(self.rows, key=lambda row: row.standing.rank))

    @property
    def job(self) -> JobRow:
        """The one that Enter diagnoses."""
        return self.row or self.worst


class Folds:
    """Building this is slow for many jobs, and using it is quick."""

    def __init__(self, table: JobTable, wording: Wording):
        self.table, self._wording = table, wording
        self.roots = _arranged(_tree(table.rows), 0)
        counts = Counter(row.standing for row in table.rows)
        self.standings = sorted(counts.items(), key=lambda each: each[0].rank)
        nodes = list(_walk(self.roots, None))
        cells = [self.cells(node, is_open=False) for node in nodes]
        self.widths = job_table.needed_widths(cells, wording, only_telling=True)
        # Logs are read as their rows come into view, so these may yet grow.
        self.widths["last_line"] = 200
        self.widths["left"] = max(self.widths["left"], 6)
        self._texts = [
            (Node(node.key, node.row), " ".join(each.values()).casefold())
            for node, each in zip(nodes, cells, strict=True)
            if node.row
        ]

    def shown(self, opened: Collection[str], search: str) -> list[Node]:
        """A search looks into every fold, and lists the jobs that have all its words."""
        if not (words := search.casefold().split()):
            return list(_walk(self.roots, opened))
        found = self._texts
        for word in words:
            found = [each for each in found if word in each[1]]
        return [node for node, _ in found]

    def cells(self, node: Node, is_open: bool) -> Cells:
        cells = job_table.cells(node.job)
        if node.row is None:
            kept = {name: cells[name] for name in ("user", "queue", "why", "seats", "last_line")}
            state = self._wording(say("top.array", count=len(node.rows)))
            cells = kept | {"job": node.key, "state": state, "name": name_of_set(cells["name"])}
        if node.members and not (is_open and node.row):
            # Trouble must not hide in a fold.
            count, why = node.counts[node.worst.why], job_table.cells(node.worst)["why"]
            is_its_own = node.worst is node.row or count == len(node.rows)
            cells["why"] = why if is_its_own else f"{count}x {why}"
        mark = " " if not node.members else "-" if is_open else "+"
        return cells | {"job": f"{' ' * node.depth}{mark}{cells['job']}"}


def _tree(rows: list[JobRow]) -> list[Node]:
    roots: list[Node] = []
    nodes: dict[str, Node] = {}
    # In the order of their ids, so that a parent comes first and no two can be each other's.
    for row in sorted(rows, key=lambda row: in_order(row.job)):
        parent = nodes.get(row.parent or "")
        depth = parent.depth + 1 if parent and parent.depth < MAX_DEPTH else 0
        nodes[row.job] = Node(row.job, row, depth=depth)
        (parent.members if parent and depth else roots).append(nodes[row.job])
    return roots


def _arranged(nodes: list[Node], depth: int, fold_arrays: bool = True) -> list[Node]:
    """Fold the elements of each array, and put trouble first."""
    by_array = defaultdict(list)
    for node in nodes:
        by_array[number_and_index(node.key)[0] if fold_arrays else node.key].append(node)
    found = [Node(key, None, each) if each[1:] else each[0] for key, each in by_array.items()]
    for node in found:
        node.depth = depth
        node.members = _arranged(node.members, depth + 1, fold_arrays=node.row is not None)
    return sorted(found, key=lambda node: node.worst.standing.rank)


def _walk(nodes: list[Node], opened: Collection[str] | None) -> Iterator[Node]:
    for node in nodes:
        yield node
        if node.members and (opened is None or node.key in opened):
            yield from _walk(node.members, opened)
