"""Quantities and wire text as people read them."""

import re
import unicodedata

SIZE_UNITS = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
SIZE = r"([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([kmgt])(?:i|ilo|ega|iga|era|ibi|ebi)?)?(?:b|bytes?)?"


def parse_size(text: str) -> int | None:
    """K, KB and KiB all mean 1024 bytes."""
    match = re.fullmatch(SIZE, text.strip(), re.IGNORECASE)
    if match is None:
        return None
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))


def size(count: int | float) -> str:
    if count < 1024:
        return f"{count:.0f} B"
    power = min((int(count).bit_length() - 1) // 10, len(SIZE_UNITS))
    value = count / 1024**power
    digits = 0 if value >= 100 or value == int(value) else 1
    return f"{value:.{digits}f} {SIZE_UNITS[power - 1]}"


def duration(ns: int) -> str:
    if ns < 0:
        return "-" + duration(-ns)
    if ns < 999_500:
        return f"{ns / 1e3:.0f} µs" if ns >= 1000 or not ns else f"{ns} ns"
    value, unit = (ns / 1e6, "ms") if ns < 999_500_000 else (ns / 1e9, "s")
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {unit}"


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def printable(text: str) -> str:
    """Escape whatever a terminal would act on, or that would hide or reorder other text."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def wire_text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def or_none(value: int) -> int | None:
    """For JSON, where an unknown number is null rather than -1."""
    return value if value >= 0 else None


def one_line(text: str, limit: int = 300) -> str:
    """Another program's words, made safe for one line of a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:limit]
