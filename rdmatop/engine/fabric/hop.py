"""How an IP or ARP packet crossed its link."""

from typing import Final

from rdmatop.engine.fabric.facts import ETHERNET
from rdmatop.model.connection import Connection
from rdmatop.model.state import State

FIRST_MULTICAST_LID: Final = 0xC000


class Hop(State):
    """Only a capture at an InfiniBand port shows these fields; elsewhere they are -1."""

    def __init__(self, link: str = ETHERNET) -> None:
        self.link = link
        self.slid = self.dlid = self.sl = self.pkey = self.qkey = self.qpn = -1
        self.connection: Connection | None = None  # in connected mode

    def unicast(self) -> bool:
        return 0 < self.dlid < FIRST_MULTICAST_LID
