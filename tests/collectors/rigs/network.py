"""A network namespace with veth pairs, for replaying captures where nothing else can hear."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from unittest import mock

from tests.collectors.rigs import need_root, program, unavailable
from tests.collectors.rigs.watch import pcap

CLONE_NEWNET = 0x40000000
# Without IPv6 and addresses, the kernel sends nothing of its own.
SET_UP = """
mount -t sysfs sysfs /sys
[ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
$0 link set lo up
for n in 0 1; do
    $0 link add name tap$n mtu 9500 type veth peer name feed$n mtu 9500
    $0 link set dev tap$n up
    $0 link set dev feed$n up
done
until grep -qx up /sys/class/net/feed0/operstate && grep -qx up /sys/class/net/feed1/operstate; do
    sleep 0.02
done
echo ready
exec cat
"""


class Network:
    """What is replayed into `feed0` arrives on `tap0`, and likewise for `feed1` and `tap1`."""

    def __init__(self, folder):
        need_root()
        self._folder = folder
        self._holder = subprocess.Popen(
            [program("unshare"), "--net", "--mount", "sh", "-ec", SET_UP, program("ip")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (said := self._holder.stdout.readline()) != "ready\n":
            self.close()
            unavailable(f"needs a network namespace with veth: {said}")
        self.sysfs = f"/proc/{self._holder.pid}/root/sys"

    def command(self, *words):
        """A command line that runs `words` inside, with the namespace's own /sys."""
        enter = [program("nsenter"), "--target", str(self._holder.pid), "--net", "--mount"]
        return [*enter, f"--wd={os.getcwd()}", *map(str, words)]

    def ip(self, *words):
        command = self.command(program("ip"), *words)
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def replay(self, frames, into="feed0", loops=1):
        path = self._folder / "replay.pcap"
        path.write_bytes(pcap(frames))
        speed = ["--topspeed", f"--loop={loops}"]
        command = self.command(program("tcpreplay"), "-i", into, *speed, path)
        subprocess.run(command, check=True, capture_output=True)

    @contextmanager
    def entered(self):
        """Move this thread inside, with the threads and processes that it starts."""
        libc = ctypes.CDLL(None)
        with (
            open("/proc/thread-self/ns/net") as outside,
            open(f"/proc/{self._holder.pid}/ns/net") as inside,
            mock.patch.dict(os.environ, SYSFS_PATH=self.sysfs),
        ):
            assert libc.setns(inside.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0

    def close(self):
        self._holder.communicate()
