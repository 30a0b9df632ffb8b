"""A real sshd on loopback, whose sessions get a chosen shell and only chosen programs."""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

from tests.collectors.rigs import FIXTURES, eventually, need_root, processes_marked, program
from tests.collectors.rigs.watch import pcap

APPLETS = ("sh", "cat", "date", "df", "grep", "id", "mkdir", "rm", "sleep", "uname")
STAND_INS = FIXTURES / "remote"


class SshHost:
    """`address` and `options` reach it; `arguments` says the same to rdmatop's command line.

    With a `network` it listens on that namespace's loopback, so the client must be there too.
    """

    address = "root@127.0.0.1"

    def __init__(self, folder, network=None):
        need_root()
        self.folder = folder
        self.bin = folder / "bin"
        self.bin.mkdir(parents=True)
        for applet in APPLETS:
            self.install(applet, program("busybox"))
        for key in ("host_key", "user_key"):
            command = [program("ssh-keygen"), "-q", "-t", "ecdsa", "-N", "", "-f", folder / key]
            subprocess.run(command, check=True)
        (folder / "sysfs").symlink_to("/sys")  # a test may put a mock in its place
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Debian's sshd insists on it
        # Another process can take a free port before sshd does.
        assert any(self._listen(network) for _ in range(5)), self._log.read_text()
        known = f"[127.0.0.1]:{self.port} {(folder / 'host_key.pub').read_text()}"
        (folder / "known_hosts").write_text(known)
        self.options = (
            f"Port={self.port}",
            f"IdentityFile={folder / 'user_key'}",
            f"UserKnownHostsFile={folder / 'known_hosts'}",
            *("HostName=127.0.0.1", "ProxyCommand=none", "ControlPath=none"),
            *("IdentitiesOnly=yes", "IdentityAgent=none", "BatchMode=yes"),
            "KexAlgorithms=curve25519-sha256",  # the default takes much longer
        )
        self.arguments = [word for option in self.options for word in ("--ssh-option", option)]

    def install(self, name, target):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).symlink_to(target)

    def stand_in(self, name):
        write_stand_in(self.bin, name, self.folder)

    def processes(self):
        """Those that sessions started and that still run."""
        return processes_marked("STAND_IN", self.folder)

    def close(self):
        self._server.terminate()
        self._server.wait()

    def _listen(self, network):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        folder = self.folder
        variables = f"PATH={self.bin} STAND_IN={folder} SYSFS_PATH={folder}/sysfs"
        session = f'exec env -i {variables} SSH_CONNECTION="$SSH_CONNECTION" {self.bin}/sh -c'
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/user_key.pub
            PidFile none
            StrictModes no
            UsePAM yes
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitUserRC no
            SetEnv HOME={folder}
            ForceCommand echo Welcome; {session} "$SSH_ORIGINAL_COMMAND"
        """)
        self._log = folder / "sshd.log"
        self._log.write_text("")
        command = [program("sshd"), "-D", "-f", folder / "sshd_config", "-E", self._log]
        self._server = subprocess.Popen(network.command(*command) if network else command)
        eventually(lambda: "listening" in self._log.read_text() or self._server.poll() is not None)
        return self._server.poll() is None


def write_stand_in(bin_folder, name, state_folder):
    """Make fixtures/remote/NAME a program that keeps its state in `state_folder`."""
    script = STAND_INS / f"{name}.sh"
    if script.exists():
        command = [program("busybox"), "sh", script]
    else:
        command = [sys.executable, "-IS", STAND_INS / "sniffers.py", name]
    launch = f"STAND_IN={shlex.quote(str(state_folder))} exec {shlex.join(map(str, command))}"
    (bin_folder / name).write_text(f'#!/bin/sh\n{launch} "$@"\n')
    os.chmod(bin_folder / name, 0o755)


class EsxHost(SshHost):
    """Has the two devices of the vendor's example: vmrdma0 without a sniffer, and vmrdma4."""

    def __init__(self, folder):
        super().__init__(folder)
        for name in ("esxcli", "vdf", "pktcap-uw"):
            self.stand_in(name)
        self.set_sniffer("vmrdma0", "N/A")
        self.set_sniffer("vmrdma4", "off")
        self.carry([])

    def carry(self, frames):
        """What the uplink will show, once, to whoever captures."""
        (self.folder / "wire.pcap").write_bytes(pcap(frames))

    def behave(self, quirk, value=""):
        """The stand-ins in fixtures/remote list their quirks."""
        (self.folder / quirk).write_text(f"{value}\n")

    def set_sniffer(self, device, state):
        self.behave(f"sniffer.{device}", state)

    def sniffer(self, device="vmrdma4"):
        return (self.folder / f"sniffer.{device}").read_text().strip()

    def log(self, name):
        """The lines of `commands`, or of `folders`, where pktcap-uw ran."""
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def captures(self):
        return [line for line in self.log("commands") if line.startswith("pktcap-uw")]

    def assert_clean(self, sniffer="off"):
        eventually(lambda: not self.processes())
        assert self.sniffer() == sniffer
        assert not list(filter(os.path.exists, self.log("folders")))
