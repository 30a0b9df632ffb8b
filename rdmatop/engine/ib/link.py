"""A pair of connected QPs: two flows, and the order in which their packets are taken."""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.channel import Channel
from rdmatop.engine.holdback import Holdback
from rdmatop.engine.ib.flow import MAX_JUMP, Flow
from rdmatop.engine.ib.skipping import SkippingFlow
from rdmatop.engine.ledger import Ledger
from rdmatop.engine.timers import REORDER_NS, elapsed
from rdmatop.model.connection import CONNECTING, ESTABLISHED, FAILED, Connection
from rdmatop.wire import ib
from rdmatop.wire.packet import Packet

# How long one direction waits for its mate before it is followed alone.
COURTING_PACKETS: Final = 256
ECN_MARKED: Final = 3


class Link(Holdback):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        super().__init__(ledger, connection)
        self.channel = Channel(ledger, connection)
        self.flows = [_new_flow(self.channel, 0), _new_flow(self.channel, 1)]
        self.paired = False  # both QP numbers are known
        self.courting = False
        self.identified = False  # it has sent an ID that its mate will echo
        self.closed = False
        # Until it is paired: the PSNs of its latest request and of its latest response.
        self.asked: i64 = -1
        self.answered: i64 = -1
        self.early_ack: Packet | None = None  # the latest, of a flow that has made no request yet

    def contradicts(self, mate: "Link") -> bool:
        """Whether its responses are to some other QP's requests."""
        if self.answered < 0 or mate.asked < 0:
            return False
        return (self.answered - mate.asked + MAX_JUMP & ib.PSN_MASK) > 2 * MAX_JUMP

    def blocked(self, packet: Packet) -> bool:
        if self.courting:
            return True
        action = packet.action
        if action == ib.INVALID:
            return False
        flow = self._flow(packet)
        if not flow.started:
            return False
        psn = flow.unwrap(packet.psn)
        if action < ib.READ_RESPONSE:
            return psn > flow.next and not flow.follows(psn) and not flow.foreign(psn)
        if not self._answerable(flow, psn):
            return False
        awaited = flow.awaited_response(psn)
        if action == ib.READ_RESPONSE:
            return 0 <= awaited < psn or not flow.requested(psn)
        return (awaited >= 0 or flow.lacks(psn)) and not self._is_nak(packet)

    def precedes(self, packet: Packet, blocked: Packet) -> bool:
        action = packet.action
        flow = self._flow(blocked)
        if self.courting or action == ib.INVALID or self._flow(packet) is not flow:
            return False
        psn, limit = flow.unwrap(packet.psn), flow.unwrap(blocked.psn)
        waiting = blocked.action
        if action < ib.READ_RESPONSE:
            return flow.next <= psn < (limit if waiting < ib.READ_RESPONSE else limit + 1)
        answers = action == ib.READ_RESPONSE and waiting >= ib.READ_RESPONSE
        return answers and 0 <= flow.awaited_response(limit) <= psn < limit

    def ends_wait(self, packet: Packet) -> bool:
        if self.courting or packet.repeat:
            return False
        if packet.action == ib.READ_REQUEST:
            flow = self.flows[packet.side]
            return flow.read_repeated(flow.unwrap(packet.psn)) is not None
        return self._is_nak(packet)

    def worth_waiting(self, blocked: Packet, now_ns: int) -> bool:
        if not self.courting:
            return super().worth_waiting(blocked, now_ns)
        if len(self.held) >= COURTING_PACKETS:
            return False
        # Responses alone say nothing, so they may as well wait for the next request.
        request = next((p for p in self.held if p.action < ib.READ_RESPONSE), None)
        return request is None or not elapsed(request.time_ns, now_ns, REORDER_NS)

    def process(self, packet: Packet) -> None:
        connection = self.connection
        if self.courting:
            self.courting = False
        if not connection.id:
            self._list(packet)
        action = packet.action
        flow = self._flow(packet)
        if self._repeats(flow, packet, action) and not self._resend_expected(flow, packet, action):
            self.ledger.facts.copies.add(packet.frame, packet.time_ns)
            return
        if packet.promoted:
            self.ledger.facts.reordered.add(packet.frame, packet.time_ns)
        connection.count(packet.side, packet.size, packet.time_ns)
        if packet.fabric != connection.fabric:
            connection.ends[packet.side].fabric = packet.fabric
        if ib.INVALID < action < ib.ACKNOWLEDGE:  # ACKs and CNPs may have a class of their own
            self._classify(packet)
        if action == ib.INVALID:
            if packet.opcode == ib.CNP or packet.opcode == ib.CNP_INFINIBAND:
                connection.ends[packet.side].cnps += 1
                sender = connection.ends[1 - packet.side]
                sender.notified.add(packet.frame, packet.time_ns, sender.bytes, connection.start_ns)
        elif action < ib.READ_RESPONSE:
            if flow.announced and connection.state == CONNECTING:
                connection.state = ESTABLISHED  # data may overtake the RTU
            flow.request(packet, action)
            if self.early_ack is not None:
                self._meet(self.early_ack, packet)
            unanswered = not connection.ends[1 - packet.side].packets and not self.held
            if unanswered or packet.opcode & 0xE0 == ib.UC:
                flow.deliver_ended()
            if not self.watched:
                self.ledger.timers.watch(self)
        elif action == ib.ACKNOWLEDGE:
            self._acknowledge(flow, packet)
        elif flow.started and self._answerable(flow, flow.unwrap(packet.psn)):
            flow.response(packet)
        else:
            connection.ends[packet.side].responses_only += 1

    def tick(self, now_ns: int) -> bool:
        self.drain(now_ns, False)
        first, second = self.flows[0].expire(now_ns), self.flows[1].expire(now_ns)
        return first or second or (bool(self.held) and not self.courting)

    def close(self) -> None:
        """It may be closed again, after packets that were still in flight."""
        self.closed = True
        self.drain(0, True)
        self.flows[0].flush()
        self.flows[1].flush()
        self.channel.close()

    def lose_track(self, packet: Packet) -> None:
        """Its PSNs jumped. Storage connects through the CM, so the sniffer missed a lot."""
        self.drain(0, True)
        connection, session = self.connection, self.channel.session
        if session is not None and not connection.over():
            self.ledger.facts.stamps.missed(connection.last_ns, packet.time_ns, MAX_JUMP)
        if session is None or not session.has_pending() or connection.over():
            return
        connection.lost_track = True
        for side in range(2):
            connection.miss(side, 0, True, connection.last_ns, packet.time_ns)
        what = f"{MAX_JUMP:,} missed packets in a row on one connection"
        self.ledger.facts.reach_limit(what, packet.frame, packet.time_ns)

    def _meet(self, ack: Packet, request: Packet) -> None:
        """If the ACK overtook this request, so may its reply have."""
        if ack.side == request.side:
            return
        ahead = ack.psn - request.psn & ib.PSN_MASK
        if ahead < MAX_JUMP:
            self.connection.add_hole(ack.side)
            self.connection.reordered += 1
            self.ledger.facts.stamps.came_late(request.time_ns - ack.time_ns)
        if not 0 < ahead < MAX_JUMP:
            self.early_ack = None

    def _list(self, packet: Packet) -> None:
        """Until a session knows better, whoever makes the first request is the client."""
        for candidate in [packet, *self.held]:
            if ib.INVALID < candidate.action < ib.READ_RESPONSE:
                self.connection.client_side = candidate.side
                break
        else:
            self.connection.client_side = 1 - packet.side
        self.ledger.list_connection(self.connection, packet.frame, packet.time_ns)

    def _classify(self, packet: Packet) -> None:
        end = self.connection.ends[packet.side]
        end.dscp, end.priority = packet.traffic_class >> 2, packet.priority
        if packet.traffic_class & ECN_MARKED == ECN_MARKED:
            end.marked.add(packet.frame, packet.time_ns, end.bytes, self.connection.start_ns)

    def _flow(self, packet: Packet) -> Flow:
        response = packet.action >= ib.READ_RESPONSE
        return self.flows[1 - packet.side if response else packet.side]

    def _answerable(self, flow: Flow, psn: i64) -> bool:
        """Whether the capture could hold the request that a response is for."""
        return self.connection.ends[flow.side].packets > 0 and not flow.foreign(psn)

    def _is_nak(self, packet: Packet) -> bool:
        return packet.action == ib.ACKNOWLEDGE and syndrome_of(packet) & ib.AETH_KIND != ib.ACK

    def _repeats(self, flow: Flow, packet: Packet, action: i64) -> bool:
        suspect = packet.repeat or self.ledger.facts.copies.count > 0
        if not suspect or not ib.INVALID < action < ib.ACKNOWLEDGE:
            return packet.repeat
        psn = flow.unwrap(packet.psn)
        unacknowledged = action < ib.READ_RESPONSE and psn >= flow.acknowledged
        return flow.recovery.is_copy(psn, packet, unacknowledged)

    def _resend_expected(self, flow: Flow, packet: Packet, action: i64) -> bool:
        if action == ib.INVALID or not flow.started:
            return action == ib.INVALID  # one CNP is exactly like the next
        recovery, psn = flow.recovery, flow.unwrap(packet.psn)
        if action == ib.ACKNOWLEDGE:  # the same answer to a request that was sent again
            return recovery.unanswered
        if action == ib.READ_RESPONSE:
            return recovery.responses.expects(psn)
        return recovery.requests.expects(psn)

    def _acknowledge(self, flow: Flow, packet: Packet) -> None:
        connection = self.connection
        end = connection.ends[packet.side]
        syndrome = syndrome_of(packet)
        kind = syndrome & ib.AETH_KIND
        psn = flow.unwrap(packet.psn)
        flow.recovery.unanswered = False
        known = flow.started and self._answerable(flow, psn)
        wanted = known and (self.ledger.wants_detail or kind != ib.ACK)
        message = flow.message_at(psn) if wanted else None
        if message is not None and self.ledger.wants_detail:
            self.ledger.link(packet.frame, message)
        if kind == ib.ACK:
            end.acks += 1
            if known:
                flow.acknowledge(psn + 1, packet)
            elif flow.announced or not flow.started:
                self.early_ack = packet.copy()
                if connection.calls:  # what it acknowledges may have been a reply
                    connection.add_hole(flow.side)
            return
        if kind != ib.RNR_NAK and kind != ib.NAK:
            return  # reserved, so the requester drops it
        if known:
            flow.acknowledge(psn, packet)
        if kind == ib.RNR_NAK:
            end.rnr_naks += 1
        else:
            end.naks += 1
        if kind == ib.NAK and syndrome & 0x1F:
            step = connection.note(
                "NAK", packet.side, packet.frame, packet.time_ns, ib.nak_name(syndrome)
            )
            step.code, step.message = syndrome & 0x1F, message
            connection.state = FAILED
        elif known:
            flow.refuse(psn, packet, ib.RNR_WAITS_US[syndrome & 0x1F] if kind == ib.RNR_NAK else 0)


def _new_flow(channel: Channel, side: i64) -> Flow:
    skipping = channel.ledger.facts.skips_data() and channel.connection.transport == "RC"
    return SkippingFlow(channel, side) if skipping else Flow(channel, side)


def syndrome_of(packet: Packet) -> i64:
    at = packet.header + ib.BTH_BYTES
    return packet.data[at] if at < packet.end else ib.ACK
