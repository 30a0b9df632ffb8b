"""What a TCP stream hands its bytes to."""

from mypy_extensions import i64

from rdmatop.model.state import State
from rdmatop.wire.packet import Packet


class Framer(State):
    def data(self, packet: Packet, at: i64, end: i64) -> None:
        """The next bytes from `packet.side` are `packet.data[at:end]`."""
        raise NotImplementedError

    def skip(self, side: i64, count: i64, packet: Packet | None) -> None:
        """The next bytes were cut off `packet`, or were in packets that the capture lacks."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
