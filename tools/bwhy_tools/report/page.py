"""A sweep as one HTML page, with no script and nothing to fetch."""

from datetime import timedelta
from sqlite3 import Connection

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Wording, one_line, say
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.history import queries
from bwhy_tools.report import drawings
from bwhy_tools.report.drawings import Plot
from bwhy_tools.report.html import render
from bwhy_tools.report.sweep import headline, ids, next_step, owners, remarks
from bwhy_tools.results.sweep import Sweep
from bwhy_tools.service.core import Service

MAX_BARS = 8
MAX_GROUPS = 30
PLOTTED_FEATURES = 3
PLOT_HOURS = 24
PLOT_STEP_SECONDS = 600


async def sweep_page(service: Service, sweep: Sweep, snapshot: Snapshot) -> str:
    wording, history = service.wording, service.sources().history
    counted = [each for each in snapshot.licenses.features if each.issued and each.in_use]
    features = sorted(counted, key=_demand, reverse=True)[:MAX_BARS]
    hosts = [host for host in snapshot.hosts if host.load_per_core is not None]
    hosts.sort(key=lambda host: host.load_per_core or 0, reverse=True)
    plots = await or_gap(
        history.ask("plots", list[Plot], lambda db: _plots(db, sweep, features, wording))
    )
    bands, height = drawings.graph(sweep, wording)
    return render(
        "sweep.html.j2",
        service.recording_notice(),
        wording,
        sweep=sweep,
        headline=headline(sweep, wording),
        remarks=remarks(sweep, wording),
        groups=sweep.groups[:MAX_GROUPS],
        bands=bands,
        graph_height=height,
        features=features,
        widest_demand=max(map(_demand, features), default=1),
        hosts=hosts[:MAX_BARS],
        plots=[] if isinstance(plots, Gap) else plots,
        next_step=lambda group: next_step(group, wording),
        owners=lambda group: owners(group, wording),
        ids=lambda group: ids(group, 5, wording),
        one_line=one_line,
    )


def _demand(feature: Feature) -> float:
    return ((feature.in_use or 0) + len(feature.waiters)) / (feature.issued or 1)


def _plots(db: Connection, sweep: Sweep, features: list[Feature], wording: Wording) -> list[Plot]:
    start, step = sweep.at - timedelta(hours=PLOT_HOURS), PLOT_STEP_SECONDS
    plots = []
    for feature in features[:PLOTTED_FEATURES]:
        if rows := queries.seat_series(db, feature.name, feature.server, start, step):
            used, queued = [(at, n) for at, n, _ in rows], [(at, n) for at, _, n in rows]
            title = wording(say("page.seat_plot", feature=feature.name, server=feature.server))
            plots.append(
                drawings.plot(title, {"used": used, "queued": queued}, start, sweep.at, step)
            )
    if load := queries.load_series(db, start, step):
        title = wording.label("page.load_plot")
        plots.append(drawings.plot(title, {"used": load}, start, sweep.at, step))
    return plots
