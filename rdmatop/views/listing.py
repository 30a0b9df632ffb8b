"""A pane's rows as filtered and sorted. Millions are searched a little at a time."""

import time
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, cast

from rdmatop.filter.matching import Matcher
from rdmatop.filter.syntax import parse
from rdmatop.model.screen import Order
from rdmatop.model.units import listed
from rdmatop.views.pane import FAULT, Pane, SortValue, cell_value

MAX_MATCHES = 5_000_000
MAX_SORTED = 10_000
FEW_ROWS = 1000  # are searched again whenever anything changes
BATCH = 64


class Matches:
    """In the pane's own order."""

    def __init__(self, reverse: bool) -> None:
        self._keys = array("q")
        self._reverse = reverse
        self.full = False

    def add(self, key: int) -> bool:
        """Whether it is near enough to the top to be looked at."""
        self._keys.insert(bisect_left(self._keys, key), key)
        self.full = len(self._keys) >= MAX_MATCHES
        return len(self._keys) <= MAX_SORTED

    def remove(self, keys: set[int]) -> None:
        for key in keys:
            at = bisect_left(self._keys, key)
            if self._keys[at : at + 1] == array("q", [key]):
                del self._keys[at]

    def keep(self, first: int, last: int) -> None:
        del self._keys[bisect_left(self._keys, last + 1) :]
        del self._keys[: bisect_left(self._keys, first)]
        self.full = len(self._keys) >= MAX_MATCHES

    def keys(self) -> Sequence[Any]:
        return self._keys[::-1] if self._reverse else self._keys


class Ranking:
    """The first MAX_SORTED by a column. Unknown values come last either way."""

    def __init__(self, reverse: bool) -> None:
        self._entries: list[tuple[bool, SortValue, int, Any]] = []
        self._reverse = reverse
        self._keys: list[Any] | None = None
        self._worst: tuple[bool, SortValue] | None = None  # once some had to go
        self.full = False

    def add(self, key: Any, value: SortValue | None, place: int) -> bool:
        rank = ((value is None) != self._reverse, value or (0, ""))
        if self._worst and not (rank > self._worst if self._reverse else rank < self._worst):
            return False
        self._entries.append((*rank, -place if self._reverse else place, key))
        self._keys = None
        if len(self._entries) >= 2 * MAX_SORTED:
            self.keys()
        return True

    def remove(self, keys: set[int]) -> None:
        self._entries, self._keys = [each for each in self._entries if each[3] not in keys], None

    def keep(self, first: int, last: int) -> None:
        self._entries, self._keys = [e for e in self._entries if first <= e[3] <= last], None

    def keys(self) -> Sequence[Any]:
        if self._keys is None:
            self._entries.sort(reverse=self._reverse)
            if len(self._entries) > MAX_SORTED:
                del self._entries[MAX_SORTED:]
                self._worst, self.full = self._entries[-1][:2], True
            self._keys = [entry[3] for entry in self._entries]
        return self._keys


class Listing:
    def __init__(self, pane: Pane, text: str, order: Order) -> None:
        self.pane, self.text, self.order = pane, text, order
        self._expression = parse(text)
        self._running = pane.scene.running
        self._changing: set[int] = set()
        self._again: set[int] = set()
        self._first = self._next = 0
        self.all: Sequence[Any] = ()
        self._restart()
        self.follow(pane)

    def follow(self, pane: Pane) -> None:
        """The same pane, at another moment."""
        self.pane, self._fields = pane, pane.fields()
        self._matches = Matcher(self._expression, self._fields, pane.scene.facts.start_ns)
        self.all = cast("Sequence[Any]", pane.keys())
        self._plain = not self._matches.selects and self.order.column is None
        if self._plain:
            return
        # Names of files are learned late, so what was searched while loading is searched again.
        loaded = self._running and not pane.scene.running
        self._running = self._running and pane.scene.running
        if not pane.endless or len(self.all) <= FEW_ROWS:
            self._restart()
            self._search(enumerate(self.all))
            self._next = self.all[-1] + 1 if pane.endless and self.all else 0
        elif loaded or (self._found.full and self.all[-1] + 1 < self._next):
            self._restart()
        elif self.all[-1] + 1 < self._next or self.all[0] > self._first:
            self._found.keep(self.all[0], self.all[-1])
            self._next = min(self._next, self.all[-1] + 1)
        if pane.endless and self.all:
            changing, self._first = set(pane.changing()), self.all[0]
            if len(self.all) > FEW_ROWS:
                again = self._again | self._changing | changing
                self._again = {key for key in again if self._first <= key < self._next}
            self._changing = changing

    def work(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        if self._again:
            keys = {self._again.pop() for _ in range(min(len(self._again), FEW_ROWS))}
            self._found.remove(keys)
            self._search((key, key) for key in keys)
        while self.progress() is not None and time.monotonic() < deadline:
            at = bisect_left(self.all, self._next)
            batch = self.all[at : at + BATCH]
            if not batch:
                return
            self._search((key, key) for key in batch)
            self._next = batch[-1] + 1

    def progress(self) -> float | None:
        """The share searched, or None when there is no more to do."""
        if self._plain or not self.pane.endless or not self.all:
            return None
        stopped = isinstance(self._found, Matches) and self._found.full
        if not self._again and (stopped or self._next > self.all[-1]):
            return None
        return bisect_left(self.all, self._next) / len(self.all)

    def keys(self) -> Sequence[Any]:
        if self._plain:
            return self.all[::-1] if self.order.reverse else self.all
        return self._found.keys()

    def position(self, keys: Sequence[Any], key: str) -> int | None:
        """Where the row is, or in a pane's own order where it would be."""
        if not keys:
            return None
        wanted = key if isinstance(keys[0], str) else int(key)
        if self.pane.endless and self.order.column is None:
            sign = -1 if self.order.reverse else 1
            return bisect_left(keys, sign * int(key), key=lambda each: sign * each)
        return keys.index(wanted) if wanted in keys else None

    def note(self) -> str:
        if self._fault:
            return self._fault
        if self._matches.ignored:
            return f"not narrowed by {listed(self._matches.ignored)}"
        return "the rest are left out" if not self._plain and self._found.full else ""

    def _restart(self) -> None:
        own_order = self.order.column is None and self.pane.endless
        self._found = Matches(self.order.reverse) if own_order else Ranking(self.order.reverse)
        self._first = self._next = 0
        self._again = set()
        self._fault = ""

    def _search(self, rows: Iterable[tuple[int, Any]]) -> None:
        for place, key in rows:
            try:
                self._consider(place, key)
            except Exception as error:
                self._fault = f"{FAULT} left rows out: {error!r}"

    def _consider(self, place: int, key: Any) -> None:
        found, pane = self._found, self.pane
        item = pane.item(key)
        if item is None or not self._matches(item):
            return
        if isinstance(found, Matches):
            wanted = found.add(key)
        else:
            place = key if pane.endless else place
            wanted = found.add(key, self._value(key, item, place), place)
        if wanted:
            pane.remember(key)

    def _value(self, key: Any, item: Any, place: int) -> SortValue | None:
        if self.order.column is None:
            return place, ""
        field = self.pane.columns[self.order.column].field
        if not field:
            return cell_value(self.pane.row(str(key)).cells[self.order.column])
        for value in self._fields[field](item):
            return (0, value.casefold()) if isinstance(value, str) else (value, "")
        return None
