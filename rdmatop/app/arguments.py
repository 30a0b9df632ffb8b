"""The command line's grammar."""

import math
import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from os.path import realpath
from typing import NoReturn

from rdmatop.api.files import distinct
from rdmatop.app.places import places
from rdmatop.app.sources import DEMO
from rdmatop.app.tshark import add_habits
from rdmatop.model.clock import CLOCKS, RELATIVE, Moment, parse_duration, parse_moment
from rdmatop.model.declare import replace
from rdmatop.model.options import Options
from rdmatop.model.units import parse_size, printable
from rdmatop.model.version import VERSION
from rdmatop.wire import octets

USAGE_ERROR = 2
MAX_HOSTS = 8
SEVERITIES = ("warning", "error")
SLOWEST, FASTEST = 1e-6, 1e6
SHORTEST_INTERVAL = 0.001
LOOPBACK = "127.0.0.1"


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"rdmatop: {printable(message)} (see rdmatop --help)\n")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # while a failure can still be told in one line
        super().exit(status, message)


def parse(words: Sequence[str] | None) -> Options:
    parser = _parser()
    given = vars(parser.parse_intermixed_args(words))
    if kind := given.pop("generate"):
        from rdmatop.app.manual import generate

        print(generate(parser, kind), end="")
        parser.exit()
    named = [*given.pop("file"), *given.pop("paths")]
    if given["places"] == [("iface", "-")]:  # as in tshark
        named, given["places"] = [*named, "-"], []
    given["places"] = places(given["places"])
    given["packets"] = given["packets"] or given["verbose"]
    fields = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    given = fields | {"files": distinct([DEMO] if given["demo"] else named)}
    options = Options(**given)
    if conflict := _conflict(options, named):
        parser.error(conflict)
    return options


def _parser() -> Parser:
    parser = Parser(
        prog="rdmatop",
        usage="rdmatop [OPTION...] (PATH... | [--ssh HOST] --iface DEV | --esx HOST | --demo)",
        description="Capture and troubleshoot RDMA storage traffic.",
        epilog="Exit status: 0 done, 1 the source could not be read or failed, 2 wrong usage,"
        " 3 --fail-on was met.",
        allow_abbrev=False,
    )
    compiled = "compiled" if not octets.__file__.endswith(".py") else "not compiled, so slower"
    parser.add_argument("--explain", nargs="*", metavar="WORD",
                        help="what a finding's code, a column or a term means")  # fmt: skip
    parser.add_argument(
        "-v", "--version", action="version", version=f"rdmatop {VERSION} ({compiled})"
    )
    parser.add_argument("--generate", type=str.lower, choices=("man", "bash", "zsh"),
        help="print the man page, or that shell's completion")  # fmt: skip
    add = parser.add_argument_group("sources").add_argument
    add("paths", nargs="*", metavar="PATH", help="the same as --file")
    add("-r", "--file", nargs="+", action="extend", default=[], metavar="PATH",
        help="capture files, merged by time; - is standard input")  # fmt: skip
    add("-i", "--iface", dest="places", type=lambda name: ("iface", name), action="append",
        default=[], metavar="DEV[:PORT]",
        help="an RDMA device or a netdev, or its number in --list; may be repeated")  # fmt: skip
    add("--ssh", dest="places", type=lambda host: ("ssh", host), action="append",
        metavar="[USER@]HOST",
        help="capture the --iface that follows on this Linux host; may be repeated")  # fmt: skip
    add("--sudo", action="store_true", help="with --ssh: become root by sudo, without a password")
    add("--esx", metavar="[USER@]HOST", help="capture on this ESX host")
    add("--device", metavar="VMRDMA", help="the ESX device, if several can be captured")
    add(
        "--ssh-option", action="append", default=[], metavar="KEY=VALUE", help="passed to ssh as -o"
    )
    add("--demo", action="store_true", help="replay an incident that comes with rdmatop")
    add("-D", "--list", action="store_true", help="show the devices, and how each is captured")
    add = parser.add_argument_group("capture").add_argument
    add("--duration", type=_seconds, metavar="SECONDS", help="stop after this long")
    add("-c", "--count", type=_positive, metavar="PACKETS", help="stop after this many packets")
    add("-s", "--snaplen", type=_snaplen, metavar="BYTES",
        help="keep only this much of each packet; 0 keeps all")  # fmt: skip
    add("-f", "--bpf", metavar="EXPR", help="replace the default capture filter")
    add("--skip-data", action="store_true",
        help="leave the middle packets of RoCE Reads and Writes in the kernel")  # fmt: skip
    add(
        "-w",
        "--write",
        metavar="FILE",
        help="also save the capture as pcapng; with --filter, --from or --to, only that part",
    )
    add("--strip-data", action="store_true", help="blank the file data in what is saved")
    add("--anonymise", "--anonymize", action="store_true",
        help="replace addresses and names, and blank file data, in any output")  # fmt: skip
    add("--ring", type=_size, metavar="SIZE", help="keep only the last SIZE of --write, such as 1G")
    add("--save-on", type=str.lower, choices=SEVERITIES,
        help="keep the ring from around each such finding")  # fmt: skip
    add = parser.add_argument_group("what is shown").add_argument
    add("--replay", action="store_true", help="play the capture from its start")
    add("--speed", type=_speed, metavar="N", help="of the replay; 1 is real time")
    add("--from", dest="since", type=_moment, metavar="TIME",
        help="hide what came earlier: 20s in, 14:03:22, or a date and time")  # fmt: skip
    add("--to", dest="until", type=_moment, metavar="TIME", help="stop reading there")
    add("--time", type=str.lower, choices=CLOCKS, default=RELATIVE, help="how times are shown")
    add("-Y", "--filter", type=_filter, default="", metavar="EXPR",
        help="such as 'op == WRITE and latency > 10ms', 'host 192.0.2.1' or 'failed'")  # fmt: skip
    add("--compare", metavar="BEFORE", help="rank what has changed since that capture")
    add("--label", type=_label, action="append", default=[], metavar="PORT=NAME",
        help="name the service on a port; may be repeated")  # fmt: skip
    group = parser.add_argument_group("instead of the screen")
    add = group.add_mutually_exclusive_group().add_argument
    add("--report", action="store_true", help="verdicts and totals; the default without a terminal")
    add("--json", action="store_true", help="the same, as one JSON document")
    add("--calls", action="store_true", help="one line of JSON per call")
    add("--packets", action="store_true", help="one line of text per packet")
    add("--show", type=_positive, metavar="FRAME", help="that frame's call and headers, as text")
    add("--html", metavar="FILE", help="write the report as one self-contained page")
    add("--extract", metavar="DIR", help="write the file data that READs and WRITEs carried")
    group.add_argument("-V", "--verbose", action="store_true",
                       help="--packets, with every packet's detail")  # fmt: skip
    group.add_argument("--fail-on", type=str.lower, choices=SEVERITIES,
                       help="exit 3 on such a finding")  # fmt: skip
    add = parser.add_argument_group("the watch, also instead of the screen").add_argument
    add("--events", action="store_true",
        help="a line of JSON whenever a finding opens, grows graver or clears")  # fmt: skip
    add("--interval", type=_seconds, metavar="SECONDS",
        help="a line of rates and latencies per interval; as JSON with --events")  # fmt: skip
    add("--on-finding", metavar="COMMAND",
        help="run it for each event of a warning or an error, given on standard input")  # fmt: skip
    add("--metrics", type=_address, metavar="[HOST:]PORT",
        help=f"serve Prometheus metrics; HOST is {LOOPBACK} unless given")  # fmt: skip
    add_habits(parser)
    return parser


def _conflict(options: Options, named: list[str]) -> str:
    stored = bool(options.files)
    kinds = [named, options.demo, options.iface or options.ssh, options.esx]
    headless = options.headless and not options.json
    uncompared = options.calls or options.packets or options.show or options.extract is not None
    printing = options.json or uncompared
    remote = options.ssh or options.esx
    # On a terminal, a device is picked instead.
    unattended = (options.fail_on or options.write) and not (os.isatty(0) and os.isatty(1))
    outputs = [path for path in (options.html, options.write) if path]
    unfit = _unfit_filter(options.filter) if options.anonymise and options.filter else ""
    rules = [
        ("" in named, "a capture file's name is empty"),
        ("" in options.iface, "--iface needs a device; --list shows them"),
        (options.esx == "", "--esx needs a host"),
        (options.extract == "", "--extract needs a folder"),
        (sum(map(bool, kinds)) > 1, "name one source: files, --demo, --iface or --esx"),
        (options.explain is not None and (any(kinds) or options.list or options.headless),
         "--explain takes only a word, and reads no capture"),
        ([*named, options.compare].count("-") > 1, "standard input can be read only once"),
        (options.list and (stored or options.iface or options.compare),
         "--list takes only --ssh or --esx"),
        (options.list and (headless or options.watches),
         "--list prints a table, or with --json a list"),
        (options.ssh and not (options.iface or options.list), "--ssh needs --iface or --list"),
        (options.list and len(options.ssh) > 1, "--list takes one host"),
        (len(options.places) > MAX_HOSTS, f"capture on at most {MAX_HOSTS} hosts at once"),
        (options.sudo and not options.ssh, "--sudo needs --ssh"),
        (options.device and not options.esx, "--device needs --esx"),
        (options.ssh_option and not remote, "--ssh-option needs --ssh or --esx"),
        (stored and options.bpf is not None, "--bpf applies only to a live capture"),
        (stored and options.snaplen, "--snaplen applies only to a live capture"),
        (stored and options.skip_data,
         "--skip-data applies only to a live capture; a recording made with it says so itself"),
        (options.skip_data and options.extract is not None,
         "--extract needs the file data that --skip-data leaves out"),
        (options.ring is not None and not options.write, "--ring needs --write"),
        (options.save_on and options.ring is None, "--save-on needs --write and --ring"),
        (options.excerpt and options.ring is not None,
         "--ring records everything; use --filter, --from or --strip-data on its file afterwards"),
        (options.strip_data and options.headless and not options.write,
         "--strip-data needs --write"),
        (options.anonymise and (options.list or options.extract is not None),
         "--anonymise goes with neither --list nor --extract"),
        (options.anonymise and options.ring is not None,
         "--ring records everything; use --anonymise on its file afterwards"),
        (options.anonymise and options.replay,
         "--anonymise prints or saves; replay the file that it saves with --write"),
        (unfit, f"with --anonymise a filter cannot use {unfit}, as names are replaced first;"
         " save those packets with --write, and anonymise that file"),
        (options.replays and not stored, "--replay needs a file; a live capture pauses with Space"),
        (options.ends_before_it_starts, "--from is later than --to"),
        ((options.show or options.extract is not None) and (options.filter or options.since),
         "--show and --extract take no --filter or --from"),
        (options.verbose and replace(options, packets=False).concludes,
         "-V prints every packet's detail, so it goes with no other output"),
        (options.events and (printing or options.report),
         "--events prints its own lines, so it goes with no other printed output"),
        (options.interval and printing,
         "--interval prints a table, or JSON with --events; it goes with --report or --html"),
        (options.interval and options.interval < SHORTEST_INTERVAL,
         f"--interval must be at least {SHORTEST_INTERVAL} seconds"),
        (options.on_finding is not None and not options.on_finding.strip(),
         "--on-finding needs a command"),
        (options.compare == "", "--compare needs a file name"),
        (options.compare and (uncompared or options.only_watches),
         "--compare goes with --report, --json, --html or the screen"),
        (options.compare and realpath(options.compare) in map(realpath, outputs),
         "--compare names a file that would be written"),
        (options.html in ("", "-"), "--html needs a file name"),
        (options.html and options.write and realpath(options.html) == realpath(options.write),
         "--html and --write name the same file"),
        (options.write in ("", "-"), "--write needs a file name, and does not print"),
        (not any(kinds) and not options.list and (headless or options.json or unattended),
         "name a source: a file, --iface, --esx or --demo"),
    ]  # fmt: skip
    return next((message for broken, message in rules if broken), "")


def _unfit_filter(text: str) -> str:
    from rdmatop.anonymise.filters import unfit

    return unfit(text)


def _positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _label(text: str) -> tuple[int, str]:
    match = re.fullmatch(r"\s*([0-9]{1,5})\s*=\s*(\S.{0,39}?)\s*", text)
    if match is None or int(match[1]) > 0xFFFF:
        raise ArgumentTypeError(f"{text!r} is not a port and a short name, such as 12345=vsan")
    return int(match[1]), printable(match[2])


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 0xFFFF:
        raise ArgumentTypeError(f"{text!r} is not a port, or an address such as 0.0.0.0:9754")
    return host.strip("[]") or LOOPBACK, int(port)


def _snaplen(text: str) -> int:
    return 0 if text == "0" else _positive(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text) if (ns := parse_duration(text)) is None else ns / 1e9
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < 1e9:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return seconds


def _size(text: str) -> int:
    size = parse_size(text)
    if size is None:
        raise ArgumentTypeError(f"{text!r} is not a size such as 500M or 2G")
    return size


def _speed(text: str) -> float:
    try:
        speed = float(text.lower().removesuffix("x").removesuffix("\N{MULTIPLICATION SIGN}"))
    except ValueError:
        speed = math.nan
    if not SLOWEST <= speed <= FASTEST:
        raise ArgumentTypeError(f"{text!r} is not a speed above 0, such as 10 or 0.1")
    return speed


def _moment(text: str) -> Moment:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _filter(text: str) -> str:
    if not text:  # the default, which is not worth the import
        return text
    from rdmatop.filter.syntax import FilterError, parse

    try:
        parse(text)
    except FilterError as error:
        before, after = text[: error.column][-30:], text[error.column :][:30]
        raise ArgumentTypeError(
            f"{error}, at column {error.column + 1}: {before}▶{after}"
        ) from None
    return text.strip()
