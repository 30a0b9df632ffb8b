"""Loads pcapy so that it can see RDMA devices."""

import ctypes
import glob
import importlib
import importlib.util
import os
from contextlib import suppress
from typing import Any


def load() -> Any:
    """It must run before anything else in the process imports pcapy.

    The wheel carries a private libibverbs, which cannot use the host's providers, so the host's
    has to answer libpcap's calls instead. Loading only the host's would bind the wheel's libnl to
    the host's and crash at exit, so the private one is loaded first, with its own libnl.
    """
    spec = importlib.util.find_spec("pcapy")
    folder = os.path.dirname(spec.origin) if spec and spec.origin else ""
    private = glob.glob(os.path.join(glob.escape(folder), "pcapy_ng.libs", "libibverbs-*"))
    if private:
        with suppress(OSError):  # without the host's library there are still netdevs
            ctypes.CDLL(private[0])
            ctypes.CDLL("libibverbs.so.1", mode=ctypes.RTLD_GLOBAL)
    return importlib.import_module("pcapy")


def main() -> None:
    """Print the devices that libpcap offers."""
    print(*load().findalldevs(), sep="\n")
