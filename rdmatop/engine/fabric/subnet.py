"""What traps, SMInfo and PortInfo say about the subnet."""

from typing import Final

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.facts import NEW_MASTER, REREGISTER, TRAPPED, Violation
from rdmatop.engine.fabric.hop import FIRST_MULTICAST_LID
from rdmatop.engine.facts import Facts
from rdmatop.engine.recent import Recent
from rdmatop.model.address import LID
from rdmatop.model.state import State
from rdmatop.wire import mad
from rdmatop.wire.mad import Mad, Notice, PortInfo, SmInfo
from rdmatop.wire.packet import Packet

MAX_TRAPS: Final = 1024
CHANGE_TRAPS: Final = (mad.PORT_IN_SERVICE, mad.PORT_OUT_OF_SERVICE, mad.LINK_STATE)


class Subnet(State):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._fabric = facts.fabric
        # A trap is repeated until the manager represses it.
        self._traps: Recent[tuple[int, int, bytes], bool] = Recent(MAX_TRAPS)

    def receive(self, message: Mad, packet: Packet) -> None:
        record = message.data[mad.SMP_DATA_AT :]
        if message.attribute == mad.NOTICE and message.method == mad.TRAP:
            bounds.include(self._fabric.local, packet.source)
            self.notice(message, record[:64], packet)
        elif message.attribute == mad.SM_INFO and message.response and not message.status:
            self._manager(SmInfo(record), message, packet)
        elif message.attribute == mad.PORT_INFO and not message.status:
            self._port(PortInfo(record), message, packet)

    def notice(self, message: Mad, record: bytes, packet: Packet) -> None:
        key = (packet.source, message.transaction, record)
        if self._traps.get(key):
            return
        self._traps.put(key, True)
        notice = Notice(record)
        if notice.trap in CHANGE_TRAPS or notice.trap in mad.LINK_FAULTS:
            bounds.note_change(self._facts, TRAPPED, -1, -1, packet).notice = notice
        elif mad.BAD_P_KEY <= notice.trap <= mad.SWITCH_BAD_P_KEY:
            about = (notice.trap, notice.issuer_lid, notice.lid)
            violation = self._fabric.violations.get(about) or Violation(notice)
            violation.traps.add(packet.frame, packet.time_ns)
            bounds.put(self._fabric.violations, about, violation)

    def _manager(self, info: SmInfo, message: Mad, packet: Packet) -> None:
        manager = self._fabric.manager
        if info.state != mad.MASTER or info.guid <= 0:
            return
        if 0 < manager.guid != info.guid:
            bounds.note_change(self._facts, NEW_MASTER, -1, -1, packet).guid = info.guid
        manager.guid, manager.priority = info.guid, info.priority
        manager.polls.add(packet.frame, packet.time_ns)
        if message.management_class == mad.CLASS_SMP and manager.lid < 0:
            manager.lid = packet.source - LID

    def _port(self, info: PortInfo, message: Mad, packet: Packet) -> None:
        asks = message.method == mad.GET and not message.response
        if asks or not 0 < info.lid < FIRST_MULTICAST_LID:  # a switch's outer ports have no LID
            return
        manager = self._fabric.manager
        if info.lmc >= 0:
            bounds.put(self._fabric.lmcs, info.lid, info.lmc)
        if message.response:
            if manager.lid < 0 and 0 < info.sm_lid < FIRST_MULTICAST_LID:
                manager.lid = info.sm_lid
            return
        if 0 < info.sm_lid != manager.lid:
            if manager.lid > 0:
                old, new = LID | manager.lid, LID | info.sm_lid
                bounds.note_change(self._facts, NEW_MASTER, old, new, packet)
            manager.lid = info.sm_lid
        if info.reregister:
            bounds.note_change(self._facts, REREGISTER, -1, LID | info.lid, packet)
