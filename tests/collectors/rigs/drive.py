"""Runs a source in a process of its own, so that tests can send it signals.

Arguments: a file to record to; `iface DEV` or `esx HOST`; the packet count or 0; ssh options.
It prints `open`, then the number of frames so far whenever that rises.
"""

import signal
import sys
from contextlib import closing

from rdmatop.collectors.live.options import LiveOptions
from rdmatop.collectors.local.source import InterfaceSource
from rdmatop.collectors.recording.recorder import Recorder
from rdmatop.collectors.remote.esx import EsxSource
from rdmatop.collectors.source import SourceError
from rdmatop.model.block import Block


def main(path, kind, name, count, *ssh_options):
    options = LiveOptions(count=int(count) or None, ssh_options=ssh_options)
    live = EsxSource(name, None, options) if kind == "esx" else InterfaceSource([name], options)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: live.stop())
    frames = 0
    with closing(Recorder(live, path)) as source:
        source.open()
        print("open", flush=True)
        for event in source.events():
            if isinstance(event, Block):
                frames += len(event.starts)
                print(frames, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except SourceError as error:
        sys.exit(str(error))
