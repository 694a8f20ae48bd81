"""A job, and what its license server's log and options file say."""

from datetime import timedelta

from support.incident import NOON, Incident, feature
from support.timeline import Timeline

FULL = "(Licensed number of users already reached. (-4,342))"
OVER_MAX = "(Checkout exceeds MAX specified in options file. (-87,147))"
EXCLUDED = "(User/host on EXCLUDE list for feature. (-38,348))"
NOT_INCLUDED = "(User/host not on INCLUDE list for feature. (-39,349))"
TOO_NEW = "(License server system does not support this version of this feature. (-25,334))"
COMPLAINT = "Waiting for license Solver\n"
TEAM = "GROUP analog ada \\\n  bo cy  # the team\n"


def denied(why=FULL, ago=(190, 130, 70, 10), who="ada@cmp1", name="Solver"):
    return [(each, f'DENIED: "{name}" {who}  {why}') for each in ago]


def granted(ago, name="Solver"):
    return [(ago, f'OUT: "{name}" ada@cmp1')]


def with_server_files(folder, incident, events=(), options=None, **settings):
    lines = [(4000, f"TIMESTAMP {NOON:%m/%d/%Y}"), *sorted(events, key=lambda x: -x[0])]
    log, rules = folder / "lmgrd.log", folder / "acmed.opt"
    log.write_text("".join(f"{NOON - timedelta(seconds=s):%T} (acmed) {x}\n" for s, x in lines))
    if options is not None:
        rules.write_text(options)
        settings["license_options"] = [rules]
    timeline = Timeline(folder / "history.db", **{"license_logs": [log]} | settings)
    timeline.incident = incident
    return timeline


def seats(issued=6, holders=("bo ws1", "cy ws2"), queued=(), **job):
    return Incident(**job).licenses(feature("Solver", issued, holders, queued))


def said(diagnosis):
    return "\n".join(each.text for each in diagnosis.evidence)


def ended(output=""):
    incident = seats()
    more = f"{incident.date(600)}: Exited with exit code 1. The CPU time used is 1 seconds.\n"
    incident.job(state="EXIT", submit=", Output File <out.log>", more=more)
    return incident.file("out.log", output, age=600)
