"""Reading FlexNet's `lmstat -a`.

License server status: 27000@lic01
     lic01: license server UP (MASTER) v11.18.2
Vendor daemon status (on lic01):
   snpslmd: UP v11.18.2
Users of PrimeTime:  (Total of 2 licenses issued;  Total of 2 licenses in use)
  "PrimeTime" v2023.12, vendor: snpslmd, expiry: 30-jun-2027
    frank ws-061 /dev/pts/3 (v2023.03) (lic01/27000 3402), start Sat 12/26 0:01, 2 licenses
    liwei cmp001 /dev/tty (v2023.03) (lic01/27000 4102) queued for 1 license
    8 RESERVATIONs for GROUP analog (lic01/27000)
"""

import re
from datetime import date

from bwhy_tools.facts.licenses import Feature, Seat, ServerStatus, parse_expiry
from bwhy_tools.licenses.servers import endpoints

_USERS_OF = re.compile(r"Users of (\S+): +(.*)")
_TOTALS = re.compile(r"Total of (\d{1,15}) licenses? issued; +Total of (\d{1,15}) licenses? in use")
_POOL = re.compile(r'"[^"]+" v[^,]*, vendor: ([^,]+)(?:, expiry: (.*))?')
_RESERVATION = re.compile(r"(\d{1,15}) RESERVATIONs? for ")
_STATUS = re.compile(r"([\w.-]+): (.*)")
_ERROR_CODE = re.compile(r"\(-\d+, ?\d+")
# These say that our own query failed, and nothing of the feature.
_LOST_CONNECTION = re.compile(r"\(-(?:15|16|17|52), ?\d+")
# What follows the server and handle of a holder or a waiter.
_SEAT_END = re.compile(
    r"\)(?:, start (?P<start>\w+ [\d/]+ \d+:\d++)(?:, (?P<held>\d{1,15}) licenses?)?"
    r"| +queued for (?P<wanted>\d{1,15}+))(?:.*, PID: (?P<pid>\d{1,9}))?"
)
# Nearly every line of a large listing is a holder of this plain form, which one match reads.
_WORD = r"[!-'*-~]++"  # ASCII, with no blank and no parenthesis
_PLAIN_HOLDER = re.compile(
    rf" *+({_WORD}) ({_WORD}) ({_WORD}) \(v{_WORD}\) \(({_WORD} [0-9]++)\), "
    r"start ([A-Za-z]++ [0-9/]++ [0-9]++:[0-9]++)"
    r"(?:, ([0-9]{1,15}) licenses?)?(?:, PID: ([0-9]{1,9}))? *+"
)
_LICENSE_LINE = re.compile(r"^(\S++) ++\d\S*+ ++\w++ ++(\S++ .*)", re.MULTILINE)
_NAME_WORD = re.compile(r"[A-Z][a-z]+\.?")


def parse_lmstat(text: str, address: str) -> ServerStatus:
    parser = _Parser(address)
    # Not splitlines(): a garbled display name can hold a form feed.
    for line in text.split("\n"):
        if parser.feature and (plain := _PLAIN_HOLDER.fullmatch(line)):
            user, host, display, handle, start, held, pid = plain.groups()
            seat = Seat(user, host, int(held or 1), start, int(pid) if pid else None, None, display)
            parser.feature.checkouts.append(seat)
            parser.feature.handles.append(handle)
        elif line := line.strip():
            parser.read(line)
    return parser.status


def parse_license_lines(text: str) -> dict[str, list[date | None]]:
    """Read each pool's expiry from `lmstat -i`, whose last two columns come in either order."""
    found: dict[str, list[date | None]] = {}
    for name, rest in _LICENSE_LINE.findall(text):
        found.setdefault(name, []).append(next(filter(None, map(parse_expiry, rest.split())), None))
    return found


class _Parser:
    def __init__(self, address: str):
        self.status = ServerStatus(address)
        self._server = address
        self._port = 27000
        self._vendors: list[str] = []  # the daemons that were named just above the features
        self._has_features = False
        self.feature: Feature | None = None
        self._in_daemon_list = False

    def read(self, line: str) -> None:
        if self.feature and _add_seat(self.feature, line):
            return
        if line.startswith("Users of "):
            self._start_feature(line)
        elif line.startswith("License server status:"):
            self._start_server(line.partition(":")[2].strip())
        elif line.startswith("Vendor daemon status"):
            self._in_daemon_list = True
        elif line.startswith("Error getting status:"):
            self._note_error(line.partition(":")[2].strip())
        elif self.feature and (pool := _POOL.match(line)):
            self.feature.vendor = pool[1]
            self.feature.expiries.append(parse_expiry(pool[2] or ""))
        elif self.feature and (reservation := _RESERVATION.match(line)):
            self.feature.reserved += int(reservation[1])
        elif (status := _STATUS.fullmatch(line)) and status[1] not in ("lmstat", "lmutil"):
            if status[1] != "vendor_string":
                self._note_status(status[1], status[2])
        elif _ERROR_CODE.search(line):
            self._note_error(line)

    def _note_error(self, said: str) -> None:
        self.feature = None
        self.status.error = said
        if self.status.answered:
            self.status.break_off(said)

    def _start_server(self, name: str) -> None:
        # A license file or folder can name several servers.
        if "@" not in self.status.address:
            self._server = name
        self._in_daemon_list = False
        self.feature, self._vendors = None, []
        self._port = next((port for port, _ in endpoints([name])), self._port)

    def _start_feature(self, line: str) -> None:
        heading = _USERS_OF.match(line)
        if heading is None:
            # The seats below a garbled heading must not be added to the feature above it.
            self.feature = None
            return
        name, rest = heading.groups()
        # A feature that nobody uses has no line that names its vendor.
        vendor = self._vendors[0] if len(self._vendors) == 1 else None
        self.feature, self._has_features = Feature(name, self._server, vendor), True
        if totals := _TOTALS.search(rest):
            self.feature.issued, self.feature.in_use = int(totals[1]), int(totals[2])
        elif "Error" in rest or _ERROR_CODE.search(rest):
            self.feature.problem = rest[1:-1] if rest.startswith("(") else rest
        self.status.features.append(self.feature)
        self.status.answered = True
        if _LOST_CONNECTION.search(rest):
            self._note_error(rest)

    def _note_status(self, name: str, said: str) -> None:
        if said.startswith("license server UP"):
            self.status.answered = True
            self.status.members.append((self._port, name))
        elif said.startswith("UP"):
            self._note_daemon(name)
        elif not _ERROR_CODE.search(said) and "DOWN" not in said:
            return
        elif self._in_daemon_list:
            self._note_daemon(name)
            self.status.daemons_down[name] = said
        else:
            self.status.hosts_down[name] = said
            self.status.members.append((self._port, name))
            self.status.error = said

    def _note_daemon(self, name: str) -> None:
        self._vendors = [name] if self._has_features else [*self._vendors, name]
        self.feature, self._has_features = None, False


def _add_seat(feature: Feature, line: str) -> bool:
    """Read a holder or a waiter from the right, since its display can hold anything."""
    handle_end = max(line.rfind("), start "), line.rfind(") queued for "))
    end = _SEAT_END.match(line, handle_end) if handle_end > 0 else None
    if end is None:
        return False
    who, _, handle = line[:handle_end].rpartition(" (")
    words = (who.rpartition(" (v")[0] or who).split()
    if len(words) < 2:
        return False
    user, host = words[:2] if len(words) < 4 else _user_and_host(words)
    start, held, wanted, pid = end.groups()
    display = next((word for word in words[2:] if word.startswith("/dev/")), "")
    seats = int(wanted or held or 1)
    seat = Seat(user, host, seats, start or "", int(pid) if pid else None, None, display)
    (feature.waiters if wanted else feature.checkouts).append(seat)
    feature.handles += [] if wanted else [handle]
    return True


def _user_and_host(words: list[str]) -> tuple[str, str]:
    """Find where a user name with blanks, as on Windows, ends."""
    for position in range(1, len(words) - 1):
        # The display is a terminal, or the host's name again.
        if words[position + 1].startswith("/dev/") or words[position + 1] == words[position]:
            return " ".join(words[:position]), words[position]
    length = 1
    while length < len(words) - 2 and all(map(_NAME_WORD.fullmatch, (words[0], words[length]))):
        length += 1
    return " ".join(words[:length]), words[length]
