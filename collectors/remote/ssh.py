"""A shell on another host, through the system's OpenSSH client."""

import re
import shutil
from collections.abc import Callable, Sequence

from rdmatop.collectors.live.shell import Shell
from rdmatop.collectors.source import SourceError
from rdmatop.model.units import one_line

# They follow the user's options, and ssh takes the first value it is given.
DEFAULTS = (
    "ConnectTimeout=20",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
)
# For a login while the screen is up, where no prompt could be answered.
UNATTENDED = "BatchMode=yes"
# ssh needs the terminal to prompt, so it shares our signals. It must live to see the clean-up.
SHIELD = ("/bin/sh", "-c", 'trap "" INT TERM; exec "$@"', "sh")
# -n: without a terminal it could not ask. It clears the environment, so the shell gets an argument.
SUDO = 'sudo -n sh -s "$SSH_CONNECTION"'
NO_PASSWORD = "rdmatop cannot give one, so let this user run sh with NOPASSWD, or log in as root"
SUDO_REFUSALS = {
    "password is required": f"sudo would need a password; {NO_PASSWORD}",
    "authentication is required": f"sudo would need a password; {NO_PASSWORD}",
    "have a tty": "sudo wants a terminal, which would corrupt the capture; unset its requiretty",
    "not in the sudoers": "this user may not use sudo",
    "not allowed to": "sudo does not let this user run sh",
    "not found": "sudo is not installed there; log in as root",
}
REMEDIES = {
    "permission denied": "check the user, password or key",
    "too many authentication": "name the key with --ssh-option IdentityFile=FILE",
    "host key verification": "check the host's key by logging in once with ssh",
    "connection refused": "start the host's SSH service",
    "could not resolve": "check the host's name",
    "timed out": "check the address, the route and the firewall",
    "no route": "check the address, the route and the firewall",
    "bad configuration option": "check --ssh-option",
}


def ssh_command(host: str, options: Sequence[str], sudo: bool = False) -> list[str]:
    if not re.fullmatch(r"(\w[\w.@\\-]*@)?[\w:][\w.:%-]*", host):
        raise SourceError(f"{one_line(host) or 'an empty name'}: not a host; use [USER@]HOST")
    for option in options:
        if not re.fullmatch(r"[A-Za-z0-9]+=[^\n\0]+", option):
            raise SourceError(f"--ssh-option {one_line(option)}: use KEY=VALUE")
    if shutil.which("ssh") is None:
        raise SourceError("ssh is not installed; install the OpenSSH client")
    settings = [word for option in (*options, *DEFAULTS) for word in ("-o", option)]
    # -T: a terminal would corrupt the capture.
    return [*SHIELD, "ssh", "-T", *settings, "--", host, SUDO if sudo else "sh"]


class SshShell(Shell):
    login_hint = ""

    def __init__(
        self, host: str, options: Sequence[str], stop: Callable[[], bool], sudo: bool = False
    ) -> None:
        super().__init__(host, ssh_command(host, options, sudo), stop, prompts=True)
        self._sudo = sudo

    def why_not_ready(self) -> str:
        for symptom, refusal in SUDO_REFUSALS.items():
            if self._sudo and self.said and symptom in self.said[-1]:
                return refusal
        for line in reversed(self.said):
            for symptom, remedy in REMEDIES.items():
                if symptom in line.lower():
                    hint = self.login_hint if symptom == "permission denied" else ""
                    return f"cannot log in: {line.rstrip('.')}; {remedy}{hint}"
        return f"cannot log in: {super().why_not_ready()}"

    def close(self) -> None:
        if not self.ready:
            self.abort()  # it may be waiting at a prompt, and there is nothing to clean up
        super().close()
