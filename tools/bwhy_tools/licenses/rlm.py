"""Reading RLM's `rlmstat -a`.

Name           Port Running Restarts
acme          63133   Yes      0

acme license pool status on lic02 (port 63133)
solver v3.0
    count: 10, # reservations: 0, inuse: 4, exp: 31-jan-2027

solver v3.0: ada@cmp001 4/0 at 11/01 09:01  (handle: 15a)
"""

import re

from bwhy_tools.facts.licenses import Feature, Seat, ServerStatus, parse_expiry

_ISV_ROW = re.compile(r"(\S+) +\d+ +(Yes|No) +\d+")
_ISV_HEADING = re.compile(r"(\S+) license pool status on ")
_POOL = re.compile(r"(\S+) v[\w.]+(?:, pool: \d+)?")
_COUNTS = re.compile(r"count: (\d{1,15}), # res\w*: (\d{1,15}), inuse: (\d{1,15}), exp: (\S+)")
_SEAT = re.compile(r"(\S+) v[\w.]+: (.+)@([^\s@]+) (\d{1,15})/(\d{1,15}) at (\d+/\d+ \d+:\d+)")
_FAILURE = re.compile(r"Error connecting to|Communications error|Connection refused", re.I)


def parse_rlmstat(text: str, address: str) -> ServerStatus:
    status = ServerStatus(address)
    features: dict[str, Feature] = {}
    vendor: str | None = None
    pool: Feature | None = None

    def feature_named(name: str) -> Feature:
        return features.setdefault(name, Feature(name, address, vendor))

    for line in map(str.strip, text.split("\n")):
        if seat := _SEAT.match(line):
            name, user, host, held, reserved, start = seat.groups()
            seats = int(held) + int(reserved)
            feature_named(name).checkouts.append(Seat(user, host, seats, start))
        elif heading := _POOL.fullmatch(line):
            pool = None if heading[1] in ("rlmutil", "rlmstat") else feature_named(heading[1])
        elif pool and (counts := _COUNTS.match(line)):
            pool.issued = (pool.issued or 0) + int(counts[1])
            pool.reserved += int(counts[2])
            pool.in_use = (pool.in_use or 0) + int(counts[3])
            pool.expiries.append(parse_expiry(counts[4]))
            pool = None
        elif heading := _ISV_HEADING.match(line):
            vendor = heading[1]
        elif (row := _ISV_ROW.fullmatch(line)) and row[2] == "No":
            status.daemons_down[row[1]] = "Running: No"
        elif line.startswith("rlm status on "):
            status.answered = True
        elif _FAILURE.match(line):
            status.error = status.error or line
    status.features = list(features.values())
    status.answered = status.answered or bool(features)
    if status.answered and status.error and not status.daemons_down:
        status.break_off(status.error)
    return status
