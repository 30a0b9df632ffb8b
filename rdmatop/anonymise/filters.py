"""A filter is tried on the aliases, and a report repeats its text. So it must hold no original."""

import re
from ipaddress import ip_address

from rdmatop.filter import fields, kinds, syntax
from rdmatop.model.aliases import Aliases

VOCABULARY = ("protocol", "op", "purpose", "ops", "status", "packet")
MAYBE_ADDRESS = r"[0-9a-f:.]*[:.][0-9a-f:.]*"
WORD = re.compile(rf"{MAYBE_ADDRESS}(?:%[\w.-]+)?(?P<mask>/[0-9.]+)?", re.IGNORECASE)
# After <, >, their words, or the dots of a range. Aliases are not in their originals' order.
BOUND = re.compile(rf"(?:[<>]=?|\b[lg][te]|\.\.)(?:r?[^\w:.])*({MAYBE_ADDRESS})", re.IGNORECASE)


def unfit(text: str) -> str:
    """The part of a valid filter that cannot be used, if there is one."""
    for field in sorted(syntax.fields_of(syntax.parse(text)), key=lambda field: field.name):
        free_text = field.kind == kinds.TEXT and not field.choices and field.name not in VOCABULARY
        if free_text or field.kind == kinds.BYTES or field.name.endswith("hash"):
            return "a bare word" if field is fields.WORD else field.name
    if any(match["mask"] for match in WORD.finditer(text)):
        return "a network"
    return "a range of addresses" if any(map(_is_address, BOUND.findall(text))) else ""


def with_aliases(text: str, aliases: Aliases) -> str:
    def alias(match: re.Match[str]) -> str:
        return aliases.ip_text(match[0]) if _is_address(match[0]) else match[0]

    return WORD.sub(alias, text)


def _is_address(word: str) -> bool:
    """Or else it is a time, a number or a part of a field's name."""
    try:
        ip_address(word)
    except ValueError:
        return False
    return True
