"""The pcap link types that sources deliver."""

from typing import Final

ETHERNET: Final = 1
LINUX_COOKED: Final = 113
ERF: Final = 197
INFINIBAND: Final = 247

ERF_HEADER: Final = 16
