"""The history's tables, and the steps from each version of them to the next."""

from sqlite3 import Connection

from bwhy_tools.facts.history import moment
from bwhy_tools.facts.license_use import HOUR, Day, Figures, Source, wall
from bwhy_tools.history.usage import add_days, add_span, stands_for

# Times are whole seconds since 1970. Only old rows of `samples` have counts of jobs.
_FIRST_TABLES = """
    CREATE TABLE samples (
        at INTEGER PRIMARY KEY, running INTEGER, pending INTEGER, stuck INTEGER, load_per_core REAL
    );
    CREATE TABLE hosts (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE host_samples (
        host INTEGER, at INTEGER, load_tenths INTEGER, cpu_percent INTEGER, free_mb INTEGER,
        PRIMARY KEY (host, at)
    ) WITHOUT ROWID;
    CREATE TABLE features (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, server TEXT NOT NULL, UNIQUE (name, server)
    );
    CREATE TABLE feature_samples (
        feature INTEGER, at INTEGER, issued INTEGER, in_use INTEGER, queued INTEGER,
        PRIMARY KEY (feature, at)
    ) WITHOUT ROWID;
    CREATE TABLE waits (
        feature INTEGER, user TEXT, host TEXT, first_seen INTEGER, last_seen INTEGER,
        ended_at INTEGER, PRIMARY KEY (feature, user, host, first_seen)
    ) WITHOUT ROWID;
    CREATE INDEX open_waits ON waits (last_seen) WHERE ended_at IS NULL;
    CREATE TABLE runs (
        job TEXT, started_at INTEGER, user TEXT, name TEXT, shape TEXT, queue TEXT, host TEXT,
        slots INTEGER, state TEXT, phase TEXT, run_seconds REAL, cpu_seconds REAL, max_mem_mb REAL,
        measured_at INTEGER, still_since INTEGER, has_moved INTEGER, last_seen INTEGER,
        is_open INTEGER, PRIMARY KEY (job, started_at)
    );
    CREATE INDEX runs_by_user ON runs (user, shape);
    CREATE INDEX runs_by_start ON runs (started_at);
    CREATE INDEX open_runs ON runs (job) WHERE is_open;
    CREATE TABLE alerts (key TEXT PRIMARY KEY, source TEXT, at INTEGER, event TEXT);
    CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER, event TEXT);
"""
# A file of version 1 may have some of these already.
_SECOND_TABLES = {
    "starts": """(
        queue TEXT, started_at INTEGER, job TEXT, slots INTEGER, submitted_at INTEGER,
        PRIMARY KEY (queue, started_at, job)
    ) WITHOUT ROWID""",
    "notices": """(
        user TEXT, job TEXT, topic TEXT, since INTEGER, listed_at INTEGER, mailed_at INTEGER,
        PRIMARY KEY (user, job, topic)
    ) WITHOUT ROWID""",
    "told_expiries": "(key TEXT PRIMARY KEY)",
    "usage_days": """(
        source TEXT, feature TEXT, day INTEGER, issued INTEGER, peak INTEGER, checkouts INTEGER,
        denials INTEGER, true_denials INTEGER, seat_seconds INTEGER, idle_seconds INTEGER,
        full_seconds INTEGER, wait_seconds INTEGER, peaks BLOB, PRIMARY KEY (source, feature, day)
    ) WITHOUT ROWID""",
    "usage_users": """(
        source TEXT, feature TEXT, user TEXT, day INTEGER, seat_seconds INTEGER,
        idle_seconds INTEGER, PRIMARY KEY (source, feature, user, day)
    ) WITHOUT ROWID""",
    "usage_spans": "(source TEXT, first INTEGER, last INTEGER, PRIMARY KEY (source, first))",
    "requests": """(
        source TEXT, feature TEXT, asked INTEGER, waited INTEGER, held INTEGER, seats INTEGER,
        retry INTEGER, ending INTEGER, idle INTEGER
    )""",
    "holdings": """(
        feature TEXT, user TEXT, host TEXT, start TEXT, seats INTEGER, since INTEGER,
        waited INTEGER, idle INTEGER
    )""",
    "log_progress": "(state TEXT)",
}


def _to_version_1(db: Connection) -> None:
    # One by one, since `executescript` would commit.
    for statement in _FIRST_TABLES.split(";"):
        db.execute(statement)


def _to_version_2(db: Connection) -> None:
    if "usage_days" in add_missing_tables(db, "main"):
        _count_use_in_samples(db)
    db.execute("CREATE INDEX IF NOT EXISTS requests_by_time ON requests (source, feature, asked)")


# Version N is reached by running the first N of these. A released one is never edited.
MIGRATIONS = [_to_version_1, _to_version_2]


def add_missing_tables(db: Connection, schema: str) -> set[str]:
    """Return their names. Those in the schema `temp` last for one connection."""
    missing = _SECOND_TABLES.keys() - {
        name for [name] in db.execute("SELECT name FROM sqlite_master")
    }
    for name in sorted(missing):
        db.execute(f"CREATE TABLE {schema}.{name} {_SECOND_TABLES[name]}")
    return missing


def fill_temporary_usage(db: Connection) -> None:
    """This reads every sample of an outdated file, so only a reader who needs it asks."""
    if db.execute("SELECT 1 FROM sqlite_temp_master WHERE name = 'usage_days'").fetchone():
        _count_use_in_samples(db)


def _count_use_in_samples(db: Connection) -> None:
    times = [at for [at] in db.execute("SELECT at FROM samples ORDER BY at")]
    db.execute("CREATE TEMP TABLE weights (at INTEGER PRIMARY KEY, hour INTEGER, seconds INTEGER)")
    for position, at in enumerate(times):
        seconds, local = stands_for(times[max(0, position - 2) : position + 1]), wall(moment(at))
        db.execute("INSERT INTO weights VALUES (?, ?, ?)", (at, local // HOUR, seconds))
        add_span(db, Source.SAMPLES, (local - seconds, local))
    rows = db.execute(
        """SELECT name, hour, sum(issued), sum(peak), sum(used), min(full), sum(waited) FROM (
            SELECT feature, hour, max(issued) AS issued, max(in_use) AS peak,
                sum(in_use * seconds) AS used, sum((in_use >= issued) * seconds) AS full,
                sum(queued * seconds) AS waited
            FROM feature_samples JOIN weights USING (at) GROUP BY feature, hour
        ) JOIN features ON id = feature GROUP BY name, hour"""
    ).fetchall()
    days: dict[tuple[str, int], Day] = {}
    for name, hour, issued, peak, used, full, waited in rows:
        key = name, hour // 24
        day = days.get(key) or Day(*key, None, Figures(), [0] * 24, {})
        day.peaks[hour % 24] = peak or 0
        figures = Figures(seat_seconds=used, full_seconds=full, wait_seconds=waited)
        days[key] = day._replace(issued=issued, figures=day.figures.plus(figures))
    add_days(db, Source.SAMPLES, list(days.values()))
