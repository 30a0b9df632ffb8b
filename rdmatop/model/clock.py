"""Times as people type them, and as they are shown."""

import re
import time as local
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from rdmatop.model.declare import dataclass

RELATIVE, LOCAL, UTC_TIME = "relative", "local", "utc"
CLOCKS = (RELATIVE, LOCAL, UTC_TIME)
SECOND = 1_000_000_000
EPOCH_SECONDS = 10**9  # a plain number this large is a Unix time, not an offset
# A time of day is its first occurrence from this long before the capture's start.
EARLY_NS = 3 * 3600 * SECOND
MAX_NS = 1 << 62
EXAMPLES = "such as 20s, 1m30s, 14:03:22 or 2026-03-01T14:03:22Z"

UNIT_NS = {
    name: ns
    for names, ns in {
        "ns nsec": 1,
        "us µs μs usec": 1000,
        "ms msec": 10**6,
        "s sec secs second seconds": SECOND,
        "m min mins minute minutes": 60 * SECOND,
        "h hr hour hours": 3600 * SECOND,
        "d day days": 86400 * SECOND,
    }.items()
    for name in names.split()
}
NUMBER = r"[0-9]{1,19}(?:\.[0-9]{0,12})?|\.[0-9]{1,12}"
PART = rf"({NUMBER})\s*([a-zµμ]+)\s*"
TIME_OF_DAY = (
    r"(?<![0-9:])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)?\s*(am|pm)?"
    r"\s*(?:(z|utc|gmt)?\s*([+-][0-9]{2}(?::?[0-9]{2})?)?)"
)
# As in ISO 8601, syslog, date(1), dmesg -T and Wireshark. Day and month as numbers are ambiguous.
DATES = ("%Y-%m-%d", "%Y/%m/%d", "%b %d %Y", "%a %b %d %Y", "%d %b %Y", "%a %d %b %Y", "%B %d %Y")
LEAP_YEAR = 2000


@dataclass(frozen=True)
class Moment:
    """A time that may need the capture's start to be placed."""

    ns: int  # from the start, since midnight if `zoned`, or else since the epoch
    relative: bool = False
    zoned: bool = False
    zone: tzinfo | None = None  # None is local time
    day: date | None = None
    has_year: bool = True

    def resolve(self, start_ns: int) -> int:
        if not self.zoned:
            return min(MAX_NS, self.ns + (start_ns if self.relative else 0))
        today = _civil(start_ns, self.zone).date()
        if self.day is None:
            times = [self._on(today + timedelta(days)) for days in (-1, 0, 1)]
            return next(ns for ns in times if ns >= start_ns - EARLY_NS)
        days = [self.day]
        for year in () if self.has_year else range(today.year - 1, today.year + 2):
            with suppress(ValueError):  # 29 February
                days.append(self.day.replace(year=year))
        return min(map(self._on, days), key=lambda ns: abs(ns - start_ns))

    def _on(self, day: date) -> int:
        seconds, fraction = divmod(self.ns, SECOND)
        civil = datetime.combine(day, time(), self.zone) + timedelta(seconds=seconds)
        return max(0, min(MAX_NS, int(civil.timestamp()) * SECOND + fraction))


def _scaled(number: str, unit_ns: int) -> int:
    """Exactly, which a float is not for a Unix time in nanoseconds."""
    whole, _, fraction = number.partition(".")
    return int(whole + fraction) * unit_ns // int("1" + "0" * len(fraction))


def parse_duration(text: str) -> int | None:
    """Numbers with their units, such as 1m30s."""
    text = text.strip().lower()
    parts = re.findall(PART, text) if re.fullmatch(f"(?:{PART}){{1,7}}", text) else []
    if not parts or any(unit not in UNIT_NS for _, unit in parts):
        return None
    return sum(_scaled(number, UNIT_NS[unit]) for number, unit in parts)


def parse_moment(text: str) -> Moment:
    """Raises ValueError, with a message for the user."""
    plain = " ".join(text.lower().split()).strip("[]\"' ")
    if match := re.fullmatch(rf"([+@]?)({NUMBER})", plain):
        ns = _scaled(match[2], SECOND)
        if match[1] != "@" and ns < EPOCH_SECONDS * SECOND:
            return Moment(ns, relative=True)
        while ns >= 10 * EPOCH_SECONDS * SECOND:  # it was in milli-, micro- or nanoseconds
            ns //= 1000
        return Moment(ns)
    if (offset := parse_duration(plain.removeprefix("+"))) is not None:
        return Moment(offset, relative=True)
    with suppress(ValueError):
        return _civil_moment(_with_offset(plain))
    raise ValueError(f"{text!r} is not a time, {EXAMPLES}")


def _with_offset(text: str) -> str:
    """In place of this machine's name for its zone. Another's is ambiguous, as IST or CST is."""
    for name, west in zip(local.tzname, (local.timezone, local.altzone), strict=True):
        if name.isalpha() and name not in ("UTC", "GMT"):
            hours, minutes = divmod(abs(west) // 60, 60)
            offset = f"{'-' if west > 0 else '+'}{hours:02}{minutes:02}"
            text = re.sub(rf"\b{name.lower()}\b", offset, text)
    return text


def _civil_moment(text: str) -> Moment:
    match = re.search(TIME_OF_DAY, text)
    ns, zone = 0, None
    if match is not None:
        hour, minute, second = (int(each or 0) for each in match.group(1, 2, 3))
        if match[5] and not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (match[5] == "pm") if match[5] else hour
        time(hour, minute, second)
        ns = (hour * 3600 + minute * 60 + second) * SECOND + int((match[4] or "").ljust(9, "0"))
        if offset := (match[7] or "").replace(":", ""):
            shift = timedelta(hours=int(offset[1:3]), minutes=int(offset[3:] or 0))
            zone = timezone(-shift if offset[0] == "-" else shift)
        elif match[6]:
            zone = UTC
        text = f"{text[: match.start()].removesuffix('t')} {text[match.end() :]}"
    text = " ".join(text.replace(",", " ").split())
    if match is not None and not text:
        return Moment(ns, zoned=True, zone=zone)
    for form in DATES:
        for has_year in (True, False):
            with suppress(ValueError):
                day = datetime.strptime(text if has_year else f"{text} {LEAP_YEAR}", form).date()
                if 1970 <= day.year <= 2100:
                    return Moment(ns, zoned=True, zone=zone, day=day, has_year=has_year)
    raise ValueError


def _civil(time_ns: int, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(max(0, min(time_ns, MAX_NS)) // SECOND, zone)


def time_text(time_ns: int, start_ns: int, clock: str, digits: int) -> str:
    """Seconds since the start, or the time of day."""
    if clock == RELATIVE:
        return f"{(time_ns - max(0, start_ns)) / 1e9:.{digits}f}"
    fraction = _fraction(time_ns, digits)
    return f"{_civil(time_ns, UTC if clock == UTC_TIME else None):%H:%M:%S}{fraction}"


def date_text(time_ns: int, clock: str, digits: int = 0) -> str:
    civil = _civil(time_ns, None).astimezone() if clock == LOCAL else _civil(time_ns, UTC)
    return f"{civil:%Y-%m-%d %H:%M:%S}{_fraction(time_ns, digits)} {civil:%Z}"


def _fraction(time_ns: int, digits: int) -> str:
    return f".{time_ns % SECOND:09d}"[: digits + 1] if digits else ""
