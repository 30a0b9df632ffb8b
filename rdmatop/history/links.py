"""Which calls each frame belongs to. Old pages go to the spool."""

import marshal
import zlib
from array import array

from rdmatop.history.spool import Place, Spool

PAGE_BITS = 14
PAGE_MASK = (1 << PAGE_BITS) - 1
EMPTY = bytes(8 << PAGE_BITS)
PAGES_IN_MEMORY = 32
MAX_SHARED = 256  # calls in one frame


class Page:
    def __init__(self, first: bytes, more: dict[int, list[int]]) -> None:
        # For each frame: 0, a call's serial plus one, or minus the frame that has the answer.
        self.first = array("q", first)
        self.more = more
        self.changed = False


class Links:
    """Without a spool, every page stays in memory."""

    def __init__(self, spool: Spool | None) -> None:
        self._spool = spool
        self._pages: dict[int, Page] = {}
        self._spilled: dict[int, Place] = {}

    def add_frame(self, frame: int, first_frame: int) -> None:
        page = self._pages.get(frame >> PAGE_BITS) or self._load(frame >> PAGE_BITS)
        if not page.first[frame & PAGE_MASK]:
            page.first[frame & PAGE_MASK], page.changed = -first_frame, True

    def add_call(self, frame: int, serial: int) -> None:
        page = self._pages.get(frame >> PAGE_BITS) or self._load(frame >> PAGE_BITS)
        index = frame & PAGE_MASK
        known, page.changed = page.first[index], True
        if known <= 0:
            page.first[index] = serial + 1
        elif known != serial + 1:
            others = page.more.setdefault(index, [])
            if serial not in others[-2:] and len(others) < MAX_SHARED:
                others.append(serial)

    def get(self, frame: int) -> tuple[list[int], int]:
        """The serials of the frame's calls, or else the frame whose call it shares, or 0."""
        number, index = frame >> PAGE_BITS, frame & PAGE_MASK
        if number not in self._pages and number not in self._spilled:
            return [], 0
        page = self._pages.get(number) or self._load(number)
        link = page.first[index]
        return ([link - 1, *page.more.get(index, ())], 0) if link > 0 else ([], -link)

    def forget(self, oldest_frame: int) -> None:
        self._spilled.pop((oldest_frame >> PAGE_BITS) - 1, None)

    def _load(self, number: int) -> Page:
        spool, place = self._spool, self._spilled.get(number)
        record = spool.read(place) if spool and place else None
        page = Page(*marshal.loads(zlib.decompress(record))) if record else Page(EMPTY, {})
        if spool and len(self._pages) >= PAGES_IN_MEMORY:
            oldest = next(iter(self._pages))
            old = self._pages.pop(oldest)
            if old.changed:
                record = marshal.dumps((old.first.tobytes(), old.more))
                self._spilled[oldest] = spool.append(zlib.compress(record, 1))
        self._pages[number] = page
        return page
