"""What `bwhy licenses` prints, with one's own features first. It asks only while it is shown."""

from time import monotonic

from rich.text import Text

from bwhy_agent.cli.screens.app import Desk
from bwhy_agent.cli.screens.tab import Tab
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import say
from bwhy_tools.report import listings
from bwhy_tools.results.lookups import FeatureInfo
from bwhy_tools.service.licenses import license_info

SHIFT = 20


class LicensesTab(Tab):
    def __init__(self, desk: Desk):
        super().__init__(desk)
        self._heading, self._as_of = "", self.wording.label("top.asking_licenses")
        self._all: list[str] = []
        self._listed: list[str] = []
        self._notes: list[str] = []
        self._read_at: float | None = None
        self._shift = 0

    def tick(self) -> None:
        now = monotonic()
        is_due = self._read_at is None or now - self._read_at > self.desk.pace.shared_age(now)
        if is_due and self.display and self.screen.is_active and not self.is_reading:
            self.run_worker(self._read())

    async def _read(self) -> None:
        try:
            lines, self._notes, self._as_of = await self.desk.do(self._ask)
            self._heading, *self._all = lines
        except BwhyError as error:
            self._heading = self._as_of = ""
            self._all, self._notes = [], [self.wording(error.text)]
        self._read_at = monotonic()
        self.relist()

    async def _ask(self) -> tuple[list[str], list[str], str]:
        service = self.desk.service
        user, now = self.desk.user or service.user, service.sources().site.now()

        def order(each: FeatureInfo) -> tuple[bool, bool, bool]:
            is_mine = any(one.user == user for one in each.holders + each.waiters)
            return not is_mine, not each.waiters, not each.in_use

        info = await license_info(service, None, None, None, None)
        text = listings.features(sorted(info.features, key=order), info.total, self.wording)
        as_of = say("top.as_of", time=f"{now:%H:%M:%S}", seats=None)
        return mask_secrets(text).splitlines(), info.notes, self.wording(as_of)

    def relist(self) -> None:
        self._listed = self._all
        for word in self.search.casefold().split():
            self._listed = [line for line in self._listed if word in line.casefold()]
        self.count = len(self._listed)
        self.go_to(self.cursor)
        self.post_message(self.Changed())

    def line(self, position: int | None) -> Text:
        return Text((self._heading if position is None else self._listed[position])[self._shift :])

    def status(self) -> Text:
        return Text(self._as_of, "dim")

    def about(self) -> list[str]:
        return self._notes

    def command(self, key: str) -> None:
        shifts = {"right": SHIFT, "l": SHIFT, "left": -SHIFT, "h": -SHIFT}
        self._shift = max(0, self._shift + shifts.get(key, 0))
        self.refresh()
