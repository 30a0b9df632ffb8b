"""The pcap link types that live sources deliver."""

ETHERNET = 1
LINUX_COOKED = 113
ERF = 197
INFINIBAND = 247

ERF_HEADER = 16
