"""The rdmatop command."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing

from rdmatop.analysis import Observer
from rdmatop.api.before import read_before
from rdmatop.api.files import Cover, uncovered
from rdmatop.app import arguments, headless
from rdmatop.app.reading import read_events
from rdmatop.app.sources import make_source
from rdmatop.app.trigger import Trigger
from rdmatop.collectors.source import Source, SourceError
from rdmatop.model.declare import replace
from rdmatop.model.finding import SEVERITIES
from rdmatop.model.options import Options, Place
from rdmatop.performance.profile import Profile

DONE = 0
SOURCE_FAILED = 1
FINDING_MET = 3
INTERRUPTED = 128 + signal.SIGINT
# Reading a file can afford more garbage, and with many connections the walks take most of its time.
FILE_GC_THRESHOLDS = (3_000_000, 1, 1)
HEAP_BYTES = 8 * 1024 * 1024


def main(words: Sequence[str] | None = None) -> int:
    output_closed = sys.stdout is None
    _fill_closed_streams()
    options = Options()  # parsing can fail to write too, for --generate
    # Once glibc has freed a chunk this large, it stops handing each block back to the kernel.
    bytes(HEAP_BYTES)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        options = arguments.parse(words)
        if output_closed and options.html is None:
            raise SourceError("cannot write the output: standard output is closed")
        return _run(options)
    except SourceError as error:
        headless.say(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        headless.discard_output()
        # Those two are about the whole capture, which was not read to its end.
        if isinstance(error, BrokenPipeError) and not (options.fail_on or options.write):
            return DONE
        headless.say(f"cannot write {options.extract or 'the output'}: {error.strerror}")
    except Exception as error:
        headless.say(f"a fault in rdmatop ended the run: {error!r}")
    finally:
        gc.freeze()  # spares the interpreter a last walk over everything
    return SOURCE_FAILED


def _fill_closed_streams() -> None:
    """Or the next file to be opened would take a closed stream's number, and get its text."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, mode))


def _run(options: Options) -> int:
    if options.explain is not None:
        from rdmatop.app.explain import explain

        return explain(" ".join(options.explain).strip())
    if options.list or not (options.files or options.iface or options.esx):
        from rdmatop.app import devices

        if options.list or not (sys.stdin.isatty() and sys.stdout.isatty()):
            devices.show(options)
            return DONE
        if (device := devices.pick()) is None:
            return DONE
        options = replace(options, places=(Place(None, (device,)),))
    cover: Cover = uncovered
    if options.anonymise:
        options, cover = _anonymised(options)
    before = read_before(options.compare, cover) if options.compare else None
    with closing(make_source(options, cover)) as source:
        source.open()
        worst, error = _analyse(source, options, before)
    if error:
        raise SourceError(error)
    met = options.fail_on and worst in SEVERITIES[SEVERITIES.index(options.fail_on) :]
    return FINDING_MET if met else DONE


def _anonymised(options: Options) -> tuple[Options, Cover]:
    from rdmatop.anonymise.filters import with_aliases
    from rdmatop.anonymise.source import Anonymiser

    # A signal ends the reading ahead, so that what is held back is still passed on.
    anonymiser = Anonymiser(headless.say, lambda ahead: read_events(ahead, progress=False))
    text = with_aliases(options.filter, anonymiser.aliases)
    return replace(options, filter=text), anonymiser.cover


def _analyse(source: Source, options: Options, before: Profile | None) -> tuple[str, str]:
    """Returns the worst severity found, and the error that ended the source, if one did."""
    observers: list[Observer] = [Trigger(source, options.save_on)] if options.save_on else []
    if options.headless or not sys.stdout.isatty() or not _keyboard():
        if not source.live:
            gc.set_threshold(*FILE_GC_THRESHOLDS)
        findings, error = headless.run(source, options, observers, before)
        return findings[0].severity if findings else "", error
    from rdmatop.screen import interactive

    return interactive.run(source, options, observers, before)


def _keyboard() -> bool:
    """The screen reads keys from standard input, which a capture may have come in on."""
    if not os.isatty(0):
        try:
            os.dup2(os.open("/dev/tty", os.O_RDONLY), 0)
        except OSError:
            return False
    return True
