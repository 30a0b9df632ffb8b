"""Turns an operator and the text after it into a test of one value."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from difflib import get_close_matches
from fnmatch import translate
from ipaddress import ip_network
from typing import Any

from rdmatop.filter import fields, kinds
from rdmatop.filter.kinds import Field
from rdmatop.model import address
from rdmatop.model.clock import parse_duration, parse_moment
from rdmatop.model.units import parse_size

Test = Callable[[Any, int], bool]  # a value, and the capture's start
ORDERS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt}
ORDERS[">="] = operator.ge
UNORDERED = (kinds.TEXT, kinds.ADDRESS, kinds.BYTES)
FAMILIES = {kinds.IPV4: range(address.LID), kinds.IPV6: range(address.IPV6, 2 * address.IPV6)}
MAX_OFFERED = 9
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def make_test(field: Field, sign: str, text: str) -> Test:
    """Raises ValueError, with a message for the user. The caller negates == to get !=."""
    if field.kind == kinds.LAYER:
        raise ValueError(f"{field.name} is a header; compare one of its fields")
    if field.kind == kinds.TEXT and sign == "matches":
        return _pattern_test(text.replace("\\\\", "\\"))  # Wireshark wants each one doubled
    if field.kind == kinds.BYTES and sign in ("==", "~"):
        return _bytes_test(field, sign, text)
    if field.kind in FAMILIES and sign in ORDERS:
        return _ip_test(field, sign, text)
    if field.kind == kinds.TEXT and sign in ("==", "~"):
        sign = "~" if field.name == fields.ANY else sign  # nobody knows a whole line
        return _text_test(field, sign, text.casefold())
    if field.kind == kinds.ADDRESS and sign == "==":
        return _address_test(text)
    if sign not in ORDERS or (sign != "==" and field.kind in UNORDERED):
        raise ValueError(f"{field.name} cannot be compared with {sign}")
    compare = ORDERS[sign]
    if field.kind == kinds.TIME:
        if sign == "==":
            raise ValueError("time needs < or >, as it is exact to the nanosecond")
        moment, placed = parse_moment(text), {}

        def in_time(value: int, start_ns: int) -> bool:
            if start_ns not in placed:
                placed[start_ns] = moment.resolve(start_ns)
            return bool(compare(value, placed[start_ns]))

        return in_time
    wanted = wiresharks_number(field, text) if field.wiresharks else _number(field, text.lower())
    if field.kind == kinds.ELAPSED:
        return lambda value, start_ns: compare(value - start_ns, wanted)
    return lambda value, _: compare(value, wanted)


def presence_test(field: Field) -> Test:
    """A row's hosts may be of another family than the field's."""
    family = FAMILIES.get(field.kind)
    return lambda value, _: family is None or value in family


def wiresharks_number(field: Field, text: str) -> int:
    """Raises ValueError."""
    lower = text.lower()
    if field.kind != kinds.NUMBER:
        found = parse_duration(lower + "s" if lower[-1:].isdigit() else lower)
        if found is None:
            raise ValueError(f"{field.name} needs seconds, such as 0.5")
        return found
    named = {name.lower(): number for name, number in (field.names or TRUTHS).items()}
    if re.fullmatch(r"0[0-7]{1,32}", lower):
        return int(lower, 8)
    if re.fullmatch(r"0b[01]{1,64}", lower):
        return int(lower, 2)
    if field.names and lower not in named and not lower[:1].isdigit():
        endings = [name for name in named if re.search(f"[_0-9]{re.escape(lower)}$", name)]
        if len({named[name] for name in endings}) == 1:
            return named[endings[0]]
        hint = suggestion(lower, endings or list(named))
        raise ValueError(f"{field.name} is never {text}{hint}")
    return int(named[lower]) if lower in named else _number(field, lower)


def suggestion(word: str, known: list[str]) -> str:
    close = get_close_matches(word.lower(), known, 1)
    return f"; did you mean {close[0]}?" if close else ""


def _choice(field: Field, text: str) -> int:
    if text not in field.choices:
        near = [choice for choice in field.choices if text in choice] or field.choices
        hint = suggestion(text, list(field.choices)) or f"; try {', '.join(near[:MAX_OFFERED])}"
        raise ValueError(f"{field.name} is never {text}{hint}")
    return field.choices.index(text)


def _text_test(field: Field, sign: str, text: str) -> Test:
    if "*" in text:
        # Only * is special: file names hold brackets and question marks.
        glob = re.sub(r"[?\[]", r"[\g<0>]", text)
        pattern = re.compile(translate(f"*{glob}*" if sign == "~" else glob))
        return lambda value, _: pattern.match(value.casefold()) is not None
    if sign == "~":
        return lambda value, _: text in value.casefold()
    if field.choices:
        _choice(field, text)
    return lambda value, _: value.casefold() == text


def _pattern_test(text: str) -> Test:
    if posix := re.search(r"\[:[a-z]+:\]", text):  # Wireshark takes these, and `re` misreads them
        raise ValueError(f"{posix[0]} is not supported; use \\d, \\w, \\s or a range such as a-z")
    try:
        pattern = re.compile(text, re.IGNORECASE)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    return lambda value, _: pattern.search(value) is not None


def _bytes_test(field: Field, sign: str, text: str) -> Test:
    try:
        wanted = bytes.fromhex(re.sub(r"^0x|[:.-]", "", text.lower()))
    except ValueError:
        raise ValueError(f"{field.name} needs bytes in hex, such as 01:a0:ff") from None
    return lambda value, _: wanted in value if sign == "~" else wanted == value


def _addresses(text: str) -> tuple[int, int]:
    """The first and the last."""
    if match := re.fullmatch(r"lid[: ]?(0x[0-9a-f]{1,4}|[0-9]{1,5})", text.lower()):
        lid = address.LID + _integer(match[1])
        return lid, lid
    try:
        network = ip_network(text.strip("[]"), strict=False)
    except ValueError:
        raise ValueError(f"{text} is not an address, a network or a LID") from None
    first = address.from_text(str(network.network_address))
    return first, first + network.num_addresses - 1


def _address_test(text: str) -> Test:
    first, last = _addresses(text)
    return lambda value, _: first <= value <= last


def _ip_test(field: Field, sign: str, text: str) -> Test:
    first, last = _addresses(text)
    if (":" in text) != (field.kind == kinds.IPV6) or text.lower().startswith("lid"):
        raise ValueError(f"{field.name} needs an {field.kind} address; host takes any")
    if sign == "==":
        return _address_test(text)
    compare, family = ORDERS[sign], FAMILIES[field.kind]
    edge = last if sign in (">", "<=") else first
    return lambda value, _: value in family and compare(value, edge)


def _integer(text: str) -> int:
    return int(text, 16 if text.startswith("0x") else 10)


def _number(field: Field, text: str) -> int:
    if field.kind == kinds.RANK:
        return _choice(field, text)
    found: int | None
    if field.kind == kinds.FLAG:
        found, wanted = TRUTHS.get(text), "true or false"
    elif field.kind == kinds.DURATION:
        found, wanted = parse_duration(text), "a time with its unit, such as 10ms"
        found = 0 if re.fullmatch(r"[0-9]+\.?[0-9]*", text) and not Decimal(text) else found
    elif re.fullmatch(r"0x[0-9a-f]{1,32}|[0-9]{1,32}", text):
        return _integer(text)
    elif field.kind == kinds.SIZE:
        found, wanted = parse_size(text), "a size, such as 128K"
    else:
        hexadecimal = re.fullmatch(r"[0-9a-f]{1,32}", text)
        found, wanted = None, f"a number, such as {f'0x{text}' if hexadecimal else '17 or 0x11'}"
    if found is None:
        raise ValueError(f"{field.name} needs {wanted}")
    return found
