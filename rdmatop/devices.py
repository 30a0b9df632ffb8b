"""--list, and choosing a device when no source was named."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

from rdmatop.collectors import listing
from rdmatop.output.text import device_text


def show(options: Namespace) -> None:
    if options.esx:
        devices = listing.list_esx(options.esx, options.ssh_option)
    elif options.ssh:
        devices = listing.list_ssh(options.ssh, options.ssh_option)
    else:
        devices = listing.list_local()
    if options.json:
        print(json.dumps([asdict(device) for device in devices], indent=1))
    else:
        sys.stdout.write(device_text(devices))


def pick() -> str | None:
    devices = listing.list_local()
    sys.stdout.write(device_text(devices, numbered=True))
    choices = {str(n): device.name for n, device in enumerate(devices, 1)}
    choices |= {device.name: device.name for device in devices}
    while True:
        try:
            answer = input("Capture which? (a number or a name; Enter quits) ").strip()
        except EOFError:
            return None
        if answer in choices or answer in ("", "q"):
            return choices.get(answer)
