"""The rungs of a ladder diagram: one for each message, or for a run of bulk packets."""

from dataclasses import dataclass

from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.message import RECORD, SEND
from rdmatop.views.detail.packet import summary
from rdmatop.views.sighting import Sighting
from rdmatop.wire import ib
from rdmatop.wire.packet import BTH, TCP

ACTIONS = {
    ib.SEND: "Send",
    ib.WRITE: "RDMA Write",
    ib.READ_REQUEST: "Read request",
    ib.READ_RESPONSE: "Read data",
}
FPDU_NAMES = {"Write": "RDMA Write", "Read Request": "Read request", "Read Response": "Read data"}
STREAM = "data"  # TCP, in which this segment starts nothing that is known
REACH = 3  # requests and their data interleave, so a packet may join one of the last few rungs


@dataclass
class Rung:
    frame: int
    time_ns: int
    outgoing: bool  # from the left
    text: str
    role: str = ""
    kind: str = ""  # of a packet that carries or asks for data
    named: bool = False  # it starts a call's message, so it joins no other rung
    continues: bool = False  # it is the rest of a message
    sequence: int | None = None  # its PSN or TCP sequence number
    again: bool = False  # which was seen before
    proves: bool = False  # a finding cites one of its frames
    packets: int = 1
    bytes: int = 0  # not counted on TCP, where framing cannot be told from data

    def shown_role(self) -> str:
        return self.role or ("warning" if self.again else "")


def rung_of(
    sighting: Sighting, outgoing: bool, subject: Call | None, proves: bool = False
) -> Rung | None:
    """None for a plain acknowledgement, unless it proves something."""
    packet, (text, role) = sighting.packet, summary(sighting.packet)
    length = max(0, packet.wire_end - packet.at)
    rung = Rung(sighting.frame.number, sighting.frame.time_ns, outgoing, text, role, proves=proves)
    if packet.kind == BTH:
        action = ib.ACTIONS[packet.opcode]
        if action == ib.ACKNOWLEDGE or packet.qpn <= 1:
            return None if role == "muted" and not proves else rung
        rung.sequence = packet.psn
        if action in ACTIONS and (action != ib.SEND or text.startswith("Send")):
            rung.text = rung.kind = ACTIONS[action]
            rung.continues, rung.bytes = not ib.PLACES[packet.opcode] & ib.FIRST, length
    elif packet.kind == TCP and not length:
        rung.role = "warning" if "RST" in text else ""
        return rung if proves or any(flag in text for flag in ("SYN", "FIN", "RST")) else None
    elif packet.kind == TCP and not role and not text.startswith("MPA"):
        rung.sequence, rung.continues = packet.sequence, text.startswith("TCP")
        names = [FPDU_NAMES.get(name, name) for name in text.split(", ")]
        rung.text = rung.kind = STREAM if rung.continues else ", ".join(names)
    serial = subject.serial if subject else None
    calls = [call for call in sighting.calls if call.serial == serial] or sighting.calls
    if said := [words for call in calls if (words := _message_name(call, rung.frame))]:
        rung.named = any(words != "fragment" for words in said)
        rung.continues, rung.text = not rung.named, ", ".join(said) if rung.named else rung.text
    return rung


def _message_name(call: Call, frame: int) -> str:
    """Of the call's Send or record that starts in this frame."""
    step = next(
        (s for s in call.steps if s.first_frame == frame and s.kind in (SEND, RECORD)), None
    )
    role = call.role_of(step) if step and frame not in (call.call_frame, call.reply_frame) else ""
    if role:
        return role if role == "fragment" else f"{labels.operation(call)}: {role}"
    if frame == call.reply_frame or (step and step.side != call.side and call.sends <= 1):
        return f"{labels.operation(call)} reply: {labels.outcome(call)}"
    if step or frame == call.call_frame:
        return f"{labels.operation(call)} {call.file.label if call.file else ''}".rstrip()
    return ""


def fold(rungs: list[Rung | int], rung: Rung) -> None:
    """Adds the packet to the rung that it is part of, or as a new one."""
    for earlier in reversed(rungs[-REACH:]) if not rung.named else ():
        if isinstance(earlier, int):
            break
        if earlier.outgoing == rung.outgoing and _joins(earlier, rung):
            earlier.packets += 1
            earlier.proves |= rung.proves
            earlier.bytes += rung.bytes
            return
        # Only bulk data and refusals are passed over, so that an exchange keeps its order.
        if earlier.named or not (earlier.role or earlier.kind.startswith(("RDMA", "Read"))):
            break
    rungs.append(rung)


def _joins(earlier: Rung, rung: Rung) -> bool:
    if earlier.again != rung.again:
        return False
    if rung.continues and earlier.kind and rung.kind in (earlier.kind, STREAM):
        return True
    if rung.continues and earlier.named and rung.kind.startswith("Send"):
        return True
    return earlier.text == rung.text and bool(rung.kind or rung.role)
