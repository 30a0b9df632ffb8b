"""Parses a filter, and says where it is wrong."""

import re
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple

from rdmatop.filter import fields, kinds, wireshark
from rdmatop.filter.fields import BY_NAME, WORD
from rdmatop.filter.kinds import Field
from rdmatop.filter.values import Test, make_test, presence_test, suggestion, wiresharks_number
from rdmatop.model.declare import dataclass

MAX_LENGTH = 4096
MAX_DEPTH = 32
MAX_VALUE_WORDS = 6
TOKEN = re.compile(
    r"""\s*(?:(?P<sign>===|!==|~=|==|!=|<=|>=|=>|=<|!~|&&|\|\||[=<>~!(),{}&|])"""
    r"""|r?["“](?P<double>[^"”]*)["”]|'(?P<single>[^']*)'|\u2018(?P<curly>[^\u2019]*)\u2019"""
    r"""|(?P<word>[^\s=<>~!(),{}&|"'“]+))"""
)
SPELLINGS = {
    "=": "==", "eq": "==", "is": "==", "ne": "!=", "lt": "<", "le": "<=", "=<": "<=", "gt": ">",
    "ge": ">=", "=>": ">=", "contains": "~", "&&": "and", "&": "and", "||": "or", "|": "or",
    "!": "not", "{": "(", "}": ")",
}  # fmt: skip
# These are operators only after one of Wireshark's fields, and plain words elsewhere.
WIRESHARKS = {"any_eq": "==", "all_ne": "!=", "all_eq": "===", "any_ne": "!==", "~=": "!=="}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "~", "!~", "in", "===", "!==", "~=")
RESERVED = (*COMPARISONS, "and", "or", "not", "(", ")", ",", "")


class FilterError(ValueError):
    def __init__(self, message: str, column: int) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Comparison:
    field: Field
    test: Test


@dataclass(frozen=True)
class Not:
    inner: "Expression"


@dataclass(frozen=True)
class Join:
    every: bool  # and, rather than or
    parts: tuple["Expression", ...]


Expression = Comparison | Not | Join


class Token(NamedTuple):
    text: str
    column: int
    meaning: str | None  # its usual spelling in lower case, or None if it was quoted


def parse(text: str) -> Expression | None:
    """None for an empty filter. Raises FilterError."""
    if len(text) > MAX_LENGTH:
        raise FilterError(f"a filter has at most {MAX_LENGTH:,} characters", MAX_LENGTH)
    return _Parser(_tokens(text)).whole() if text.strip() else None


def names(expression: Expression | None) -> set[str]:
    """Of the fields that it looks at."""
    return {field.name for field in fields_of(expression)}


def fields_of(expression: Expression | None) -> list[Field]:
    if isinstance(expression, Join):
        return [field for part in expression.parts for field in fields_of(part)]
    if isinstance(expression, Not):
        return fields_of(expression.inner)
    return [expression.field] if expression else []


def doubts(text: str) -> list[str]:
    """Of a valid filter: the words that are looked for as text, but may be meant as fields."""
    tokens = _tokens(text)
    return [
        f"{token.text} is looked for as text; did you mean {wireshark.nearest(token.meaning)}?"
        for before, token in zip([tokens[-1], *tokens], tokens, strict=False)
        if before.meaning in ("", "and", "or", "not") and token.meaning
        if wireshark.has_a_fields_prefix(token.meaning) and not _field(token.meaning)
    ]


def completions(text: str) -> list[str]:
    """What the word at the end of `text` could become: a field, or a value of the one before."""
    match = re.search(r"(?:([\w.]+)(?:\s*[=!<>]=?\s*|\s+))?([\w.-]*)$", text[-80:])
    assert match is not None
    before, start = _field((match[1] or "").lower()), match[2].lower()
    if before is not None and before.kind != kinds.FLAG:
        values = (*before.choices, *(before.names or ()))
        return [value for value in values if value.lower().startswith(start)]
    if own := [field.name for field in fields.FIELDS if field.name.startswith(start)]:
        return own
    theirs = (name for name in wireshark.by_name() if name.startswith(start) and "." in name)
    # Only as far as the next dot, as there are too many for one line.
    return list(dict.fromkeys(name[: name.find(".", len(start)) + 1 or None] for name in theirs))


def _field(name: str) -> Field | None:
    return wireshark.by_name().get(name) if "." in name else BY_NAME.get(name)


def _unknown(token: Token, sign: Token | None = None) -> FilterError:
    name = token.text.lower()
    hint = suggestion(name, list(BY_NAME))
    if "[" in name or "#" in name:
        hint = "; slices and layer numbers are not supported"
    elif not hint and sign is not None and sign.text.lower() == "contains" and "." not in name:
        hint = "; did you mean frame, or any?"
    elif "." in name:
        hint = f"; did you mean {wireshark.nearest(name)}?"
    return FilterError(f"there is no field {token.text}{hint}", token.column)


def _word(token: Token) -> Expression:
    name = token.meaning or ""
    if re.search("[.:]", name):
        with suppress(ValueError):  # as a word, 10.0.0.1 would also find 10.0.0.10
            return Comparison(BY_NAME["host"], make_test(BY_NAME["host"], "==", token.text))
        if wireshark.looks_like_a_field(name):
            raise _unknown(token)
    word = Comparison(WORD, make_test(WORD, "~", token.text))
    layer = wireshark.by_name().get(name)
    if layer is None:
        return word
    return Join(False, (word, Comparison(layer, lambda value, _: value == name)))


def _tokens(text: str) -> list[Token]:
    tokens, at = [], 0
    while text[at:].strip():
        match = TOKEN.match(text, at)
        if match is None:
            raise FilterError("this quote is never closed", len(text) - len(text[at:].lstrip()))
        kind = match.lastgroup or ""
        lower = match[kind].lower()
        quoted = kind in ("double", "single", "curly")
        meaning = None if quoted else SPELLINGS.get(lower, lower)
        tokens.append(Token(match[kind], match.start(kind) - quoted, meaning))
        at = match.end()
    return [*tokens, Token("", len(text), "")]


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens[::-1]
        self._depth = 0

    @property
    def _next(self) -> Token:
        return self._tokens[-1]

    def _take(self, meaning: str) -> bool:
        return self._next.meaning == meaning and bool(self._tokens.pop())

    def whole(self) -> Expression:
        expression = self._either()
        if self._next.meaning != "":
            raise FilterError(f"{self._next.text} has no ( before it", self._next.column)
        return expression

    def _either(self) -> Expression:
        parts = [self._both()]
        while self._take("or"):
            parts.append(self._both())
        return Join(False, tuple(parts))

    def _both(self) -> Expression:
        parts = [self._term()]
        while self._take("and") or self._next.meaning not in ("or", ")", ""):
            parts.append(self._term())
        return Join(True, tuple(parts))

    def _term(self) -> Expression:
        token = self._next
        if token.meaning in ("not", "("):
            self._tokens.pop()
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise FilterError(f"a filter nests at most {MAX_DEPTH} deep", token.column)
            inner = Not(self._term()) if token.meaning == "not" else self._either()
            if token.meaning == "(" and not self._take(")"):
                raise FilterError("this ( is never closed", token.column)
            self._depth -= 1
            return inner
        if token.meaning in RESERVED:
            where = f"before {token.text}" if token.text else "here"
            raise FilterError(f"a field or a word is missing {where}", token.column)
        self._tokens.pop()
        field = _field(token.meaning or "")
        if self._next.text.lower() == "contains" and token.meaning == "frame":
            return self._content()
        if field is not None and field.wiresharks:
            return self._wiresharks(field)
        if field is not None and not (field.or_word and self._lacks_value()):
            return self._comparison(field, token)
        if self._next.meaning in COMPARISONS or self._at_pattern():
            raise _unknown(token, self._next)
        return _word(token)

    def _content(self) -> Comparison:
        """Quoted text stands for its bytes."""
        self._tokens.pop()
        if self._next.meaning is None:
            token = self._tokens.pop()
            self._tokens.append(token._replace(text=token.text.encode(errors="replace").hex()))
        return self._value(wireshark.CONTENT, "~")

    def _at_pattern(self) -> bool:
        return self._next.meaning == "matches" and self._tokens[-2].meaning is None

    def _wiresharks(self, field: Field) -> Expression:
        """Alone it asks whether the field is there, and `!=` holds only where it is."""
        present, mask = Comparison(field, presence_test(field)), self._mask(field)
        token = self._next
        sign = WIRESHARKS.get(token.meaning or "", token.meaning or "")
        if sign == "not" and self._tokens[-2].meaning == "in":
            self._tokens.pop()
        elif sign not in (*COMPARISONS, "matches"):
            if sign not in RESERVED and field.kind != kinds.LAYER:  # a value alone means ==
                return self._value(field, "==")
            return present if mask is None else Comparison(field, lambda v, _: bool(v & mask))
        self._tokens.pop()
        if sign in ("in", "not"):
            tests = [each.test for each in self._members(field)]
        else:
            plain = "==" if sign in ("!=", "===", "!==") else sign.removeprefix("!")
            tests = [self._value(field, "matches" if token.text == "~" else plain).test]

        def holds(value: Any, start_ns: int) -> bool:
            value = value if mask is None else value & mask
            return any(test(value, start_ns) for test in tests)

        some = Comparison(field, holds if mask is not None or len(tests) > 1 else tests[0])
        other = Comparison(field, lambda v, start: present.test(v, start) and not holds(v, start))
        if sign in ("!=", "!~", "not", "==="):
            return Join(True, (present, Not(other if sign == "===" else some)))
        return other if sign == "!==" else some

    def _mask(self, field: Field) -> int | None:
        """Before anything but a number, & means `and`."""
        masks = self._next.text == "&" and self._tokens[-2].text[:1].isdigit()
        if not masks or field.kind != kinds.NUMBER:
            return None
        self._tokens.pop()
        token = self._tokens.pop()
        try:
            return wiresharks_number(field, token.text)
        except ValueError as error:
            raise FilterError(str(error), token.column) from None

    def _lacks_value(self) -> bool:
        following = self._next.meaning
        if following == "not":
            return self._tokens[-2].meaning != "in"
        return following in BY_NAME or (following in RESERVED and following not in COMPARISONS)

    def _comparison(self, field: Field, name: Token) -> Expression:
        sign = self._next
        if sign.meaning == "not" and self._tokens[-2].meaning == "in":
            del self._tokens[-2:]
            return Not(self._list(field))
        if sign.meaning in COMPARISONS or self._at_pattern():
            self._tokens.pop()
        elif field.kind == kinds.FLAG:
            return Comparison(field, make_test(field, "==", "true"))
        elif sign.meaning in RESERVED:
            message = f'{field.name} needs a value; to look for the word, write "{name.text}"'
            raise FilterError(message, sign.column)
        else:
            return self._value(field, "==")
        if sign.meaning == "in":
            return self._list(field)
        if sign.meaning in ("!=", "!~") or (sign.meaning == "==" and self._take("not")):
            return Not(self._value(field, "~" if sign.meaning == "!~" else "=="))
        return self._value(field, sign.meaning or "")

    def _list(self, field: Field) -> Expression:
        return Join(False, self._members(field))

    def _members(self, field: Field) -> tuple[Comparison, ...]:
        opening = self._next
        if not self._take("("):
            return (self._member(field),)
        parts = [self._member(field)]
        while not self._take(")"):
            if self._next.meaning == "":
                raise FilterError("this ( is never closed", opening.column)
            self._take(",")
            parts.append(self._member(field))
        return tuple(parts)

    def _member(self, field: Field) -> Comparison:
        """A value, or a range such as 10..20."""
        token = self._next
        if field.kind == kinds.TEXT or token.meaning in RESERVED:
            return self._value(field, "==")
        text = self._tokens.pop().text
        while self._next.meaning not in RESERVED and ".." in (text[-2:], self._next.text[:2]):
            text += self._tokens.pop().text
        low, dots, high = text.partition("..")
        if not dots:
            self._tokens.append(token)
            return self._value(field, "==")
        try:
            above, below = make_test(field, ">=", low), make_test(field, "<=", high)
        except ValueError as error:
            raise FilterError(str(error), token.column) from None
        return Comparison(field, lambda value, start: above(value, start) and below(value, start))

    def _value(self, field: Field, sign: str) -> Comparison:
        token = self._next
        if token.meaning in RESERVED:
            raise FilterError(f"{field.name} needs a value here", token.column)
        # A value may be several words, as in 10 ms, LID 4 or Mar 1 14:03 UTC. The longest wins.
        spaced = field.kind in (kinds.ADDRESS, kinds.DURATION, kinds.SIZE, kinds.TIME)
        following = takewhile(lambda each: each.meaning not in RESERVED, reversed(self._tokens))
        words = [each.text for each in islice(following, MAX_VALUE_WORDS if spaced else 1)]
        for count in range(len(words), 0, -1):
            try:
                test = make_test(field, sign, " ".join(words[:count]))
            except ValueError as error:
                mistake = str(error)
            else:
                del self._tokens[-count:]
                return Comparison(field, test)
        raise FilterError(mistake, token.column)
