"""Keeps all that the screen can show, and which call each frame belongs to."""

from array import array

from rdmatop.engine.sink import Sink
from rdmatop.history.calls import Calls
from rdmatop.history.frames import Frames
from rdmatop.history.spool import Spool
from rdmatop.model.block import Block
from rdmatop.model.call import Call

LIVE_SPOOL_BYTES = 1 << 30
PAGE_BITS = 16
PAGE_MASK = (1 << PAGE_BITS) - 1
MAX_SHARED = 4096  # frames of one page that belong to several calls


class Links:
    """For a page of frames: 0, a call's serial plus one, or minus the frame that has the answer."""

    def __init__(self) -> None:
        self.first = array("q", bytes(8 << PAGE_BITS))
        self.more: dict[int, list[int]] = {}


class History(Sink):
    def __init__(self, live: bool) -> None:
        super().__init__(wants_detail=True)
        self.spool = Spool(LIVE_SPOOL_BYTES if live else None)
        self.frames = Frames(self.spool, live)
        self.calls = Calls(self.spool)
        self._links: dict[int, Links] = {}

    def add_block(self, block: Block) -> None:
        self.frames.add(block)
        self._links.pop((self.frames.oldest >> PAGE_BITS) - 1, None)

    def call_begun(self, call: Call) -> None:
        self.calls.add(call)

    def call_settled(self, call: Call) -> None:
        self.calls.settle(call)

    def link_frame(self, frame: int, first_frame: int) -> None:
        links = self._page(frame).first
        if not links[frame & PAGE_MASK]:
            links[frame & PAGE_MASK] = -first_frame

    def link_call(self, frame: int, serial: int) -> None:
        page, index = self._page(frame), frame & PAGE_MASK
        known = page.first[index]
        if known <= 0:
            page.first[index] = serial + 1
        elif known != serial + 1 and len(page.more) < MAX_SHARED:
            others = page.more.setdefault(index, [])
            if serial not in others[-2:]:
                others.append(serial)

    def calls_of(self, frame: int, follow: bool = True) -> list[Call]:
        page, index = self._links.get(frame >> PAGE_BITS), frame & PAGE_MASK
        link = page.first[index] if page else 0
        if page is None or link <= 0:
            return self.calls_of(-link, follow=False)[-1:] if link and follow else []
        serials = dict.fromkeys([link - 1, *page.more.get(index, [])])
        return [call for call in map(self.calls.get, serials) if call is not None]

    def _page(self, frame: int) -> Links:
        page = self._links.get(frame >> PAGE_BITS)
        if page is None:
            page = self._links[frame >> PAGE_BITS] = Links()
        return page
