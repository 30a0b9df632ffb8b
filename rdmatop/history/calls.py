"""Any call by its serial. Old ones go to the spool, a page at a time."""

import pickle
from functools import lru_cache

from rdmatop.history.spool import NOWHERE, Place, Spool
from rdmatop.model.call import Call

PAGE_CALLS = 256
PAGES_IN_MEMORY = 128
CACHED_PAGES = 8


class Calls:
    def __init__(self, spool: Spool) -> None:
        self.count = 0
        self._spool = spool
        self._recent: dict[int, list[Call]] = {}
        self._spilled: dict[int, Place] = {}
        self._unsettled: dict[int, Call] = {}  # of spilled pages
        self._late: dict[int, Place] = {}  # settled after their page was spilled
        self._oldest_page = 0
        self._load = lru_cache(CACHED_PAGES)(self._read)

    @property
    def oldest(self) -> int:
        return self._oldest_page * PAGE_CALLS

    def add(self, call: Call) -> None:
        page = self.count // PAGE_CALLS
        self._recent.setdefault(page, []).append(call)
        self.count += 1
        if len(self._recent) > PAGES_IN_MEMORY:
            self._spill(page - PAGES_IN_MEMORY)

    def settle(self, call: Call) -> None:
        if self._unsettled.pop(call.serial, None) is not None:
            self._late[call.serial] = self._spool.append(pickle.dumps([call]))

    def get(self, serial: int) -> Call | None:
        if not 0 <= serial < self.count:
            return None
        page, index = divmod(serial, PAGE_CALLS)
        if page in self._recent:
            return self._recent[page][index]
        if serial in self._unsettled:
            return self._unsettled[serial]
        if serial in self._late:
            calls, index = self._load(self._late[serial]), 0
        else:
            calls = self._load(self._spilled.get(page, NOWHERE))
        return calls[index] if calls else None

    def _spill(self, page: int) -> None:
        calls = self._recent.pop(page)
        self._unsettled.update({call.serial: call for call in calls if not call.settled})
        settled = [call if call.settled else None for call in calls]
        self._spilled[page] = self._spool.append(pickle.dumps(settled))
        oldest = self._spool.oldest
        while (
            oldest
            and self._oldest_page < page
            and self._spilled[self._oldest_page].segment < oldest
        ):
            del self._spilled[self._oldest_page]
            self._oldest_page += 1
            self._late = {s: place for s, place in self._late.items() if s >= self.oldest}

    def _read(self, place: Place) -> list[Call | None] | None:
        data = self._spool.read(place)
        # The spool is this process's own nameless file, so nobody else can have written it.
        calls: list[Call | None] | None = pickle.loads(data) if data else None
        return calls
