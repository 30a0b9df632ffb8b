"""What one end of an SDP socket sent."""


class SdpEnd:
    def __init__(self) -> None:
        self.version = ""  # from its Hello or HelloAck
        self.receive_bytes = -1  # the size of each of its receive buffers
        self.buffers = -1  # that it last said it had posted
        self.fewest_credits = -1  # left to it after any of its messages
        self.messages: dict[str, int] = {}
        self.missing = 0  # messages whose sequence numbers the capture skips
        self.inline_bytes = 0
        self.advertised_bytes = 0
        # Its zero-copy data, counted twice over since the capture may lack either packet.
        self.completed_bytes = 0
        self.transferred_bytes = 0

    def zero_copy_bytes(self) -> int:
        return max(self.completed_bytes, self.transferred_bytes)

    def speaks(self) -> bool:
        return bool(self.version or self.messages)
