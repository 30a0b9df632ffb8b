"""The filter of --write, taken apart into what it asks of calls, findings, routes and frames."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from rdmatop.engine.facts import Facts
from rdmatop.filter.kinds import CallField
from rdmatop.filter.matching import Getter, Matcher
from rdmatop.filter.syntax import Comparison, Expression, Join, Not, parse
from rdmatop.history.summaries import Summaries
from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.output.gathering import Gathering
from rdmatop.output.sieve import FRAME, OPCODE, ROUTE, Questions, Sieve
from rdmatop.views.detail.fabric import inside_ipoib
from rdmatop.views.fields import call_fields, finding_fields
from rdmatop.views.packet_fields import packet_parts
from rdmatop.views.scene import Scene
from rdmatop.views.sighting import kept_sighting
from rdmatop.wire.packet import Packet

T = TypeVar("T")
# Of a packet's own fields. The others can differ in every frame.
DEPENDENCES = dict.fromkeys(("src", "dst", "host", "port", "qp"), ROUTE) | {"failed": OPCODE}


def _terms(expression: Expression | None) -> Iterator[Comparison]:
    if isinstance(expression, Join):
        yield from (term for part in expression.parts for term in _terms(part))
    elif isinstance(expression, Not):
        yield from _terms(expression.inner)
    elif expression:
        yield expression


def _answerer(
    terms: Mapping[int, Comparison], getters: Mapping[str, Getter[T]], start_ns: int
) -> Callable[[T], int]:
    matchers = ((bit, Matcher(term, getters, start_ns)) for bit, term in terms.items())
    tests = [(bit, matcher) for bit, matcher in matchers if matcher.selects]
    return lambda row: sum([bit for bit, test in tests if test(row)])


def _numbered(expression: Expression | None) -> dict[int, Comparison]:
    return {1 << place: term for place, term in enumerate(_terms(expression))}


def needs_calls(text: str) -> bool:
    """Whether a term reads a call anew for each of its frames, so that no summary will do."""
    fields = [term.field for term in _terms(parse(text))]
    return any(isinstance(field, CallField) and field.read_frame for field in fields)


def summariser(text: str, facts: Facts) -> Callable[[Call], int]:
    return _answerer(_numbered(parse(text)), call_fields(facts), facts.start_ns)


class _Verdict(Matcher[int]):
    def __init__(self, expression: Expression | None, terms: Mapping[int, Comparison]) -> None:
        self._bits = {id(term): bit for bit, term in terms.items()}
        super().__init__(expression, {}, 0)

    def _compare(self, comparison: Comparison) -> Callable[[int], bool] | None:
        bit = self._bits.get(id(comparison))
        return None if bit is None else lambda answer: bool(answer & bit)


class _Terms(Questions):
    def __init__(self, scene: Scene, history: Summaries, text: str) -> None:
        super().__init__()
        self._scene = scene
        expression, start_ns = parse(text), scene.facts.start_ns
        own, of_calls, of_connections, of_findings = parts = packet_parts(scene)
        known = {name for part in parts for name in part}
        terms = _numbered(expression)
        names = {
            bit: term.field.name if term.field.name in known else term.field.like
            for bit, term in terms.items()
        }

        def among(fields: Mapping[str, object]) -> dict[int, Comparison]:
            return {bit: term for bit, term in terms.items() if names[bit] in fields}

        self._verdict = _Verdict(expression, among(dict.fromkeys(known)))
        self._of_connection = _answerer(among(of_connections), of_connections, start_ns)
        self._own = []
        for dependence in (ROUTE, OPCODE, FRAME):
            fields = {n: get for n, get in own.items() if DEPENDENCES.get(n, FRAME) == dependence}
            self._own.append(_answerer(among(fields), fields, start_ns))
            self.asks[dependence] = bool(among(fields))
        self.asks[ROUTE] |= bool(among(of_connections))
        bits = sum(among(of_calls))
        self.of_calls = [answer & bits for answer in history.answers]
        of_finding = _answerer(among(of_findings), finding_fields(), start_ns)
        for finding in scene.findings:
            answer = of_finding(finding)
            for frame in finding.evidence() if answer else ():
                self.of_evidence[frame] = self.of_evidence.get(frame, 0) | answer
                for serial in history.serials_of(frame):
                    self.of_calls[serial] |= answer

    def answer(self, frame: int, dependence: int) -> int:
        sighting = kept_sighting(frame, self._scene)
        answer = self._own[dependence](sighting)
        return answer | self._of_connection(sighting) if dependence == ROUTE else answer

    def passes(self, answer: int) -> bool:
        return self._verdict(answer)

    def connections(self, frame: int) -> list[Connection]:
        return kept_sighting(frame, self._scene).connections

    def sole_connection(self, packet: Packet) -> Connection | None:
        return self._scene.owners.sole(packet)

    def tunnels(self, packet: Packet) -> bool:
        return inside_ipoib(packet) is not None


def gather(scene: Scene, history: Summaries, text: str, frames: range) -> Gathering:
    """Those of these frames that pass the filter. Raises FramesGone."""
    sieve, first = Sieve(_Terms(scene, history, text), history.sink), 1
    for block in history.frames.blocks(first, frames.stop - 1):
        sieve.sift(block, first, frames)
        first += block.count()
    return sieve.gathering
