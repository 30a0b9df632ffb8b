"""Saves some packets as pcapng, with the handshakes that decode them and findings as comments."""

import os
from collections import defaultdict
from collections.abc import Generator
from dataclasses import replace
from heapq import merge
from itertools import groupby

from rdmatop.collectors.recording.writer import PcapngWriter
from rdmatop.collectors.source import SourceError
from rdmatop.collectors.whole import WholeFile
from rdmatop.filter.matching import Matcher
from rdmatop.filter.syntax import parse
from rdmatop.history.frames import FramesGone
from rdmatop.history.summaries import Summaries
from rdmatop.model.block import SECOND_SIGHTING
from rdmatop.model.events import EXCERPT, CapturePoint, Notice
from rdmatop.model.units import plural, printable
from rdmatop.output.gathering import Gathering
from rdmatop.output.strip import Stripper
from rdmatop.output.terms import gather
from rdmatop.views.choice import Choice
from rdmatop.views.packet_fields import packet_fields
from rdmatop.views.packets import frames_since
from rdmatop.views.scene import Scene
from rdmatop.views.sighting import kept_sighting
from rdmatop.wire.packet import TCP

BATCH = 256  # frames between two turns of the screen
SKIPPING = CapturePoint("", "the netdev", "libpcap", skips_data=True)  # which names no host


def matching(
    scene: Scene, text: str, from_ns: int | None = None, to_ns: int | None = None
) -> Choice:
    assert scene.history is not None
    frames = frames_since(scene, scene.facts.since_ns if from_ns is None else from_ns)
    if to_ns is not None:
        frames = range(frames.start, min(frames.stop, scene.history.frames_until(to_ns) + 1))
    what = f"frames {frames.start} to {frames.stop - 1}" + (f" where {text}" if text else "")
    return Choice(
        what,
        frames,
        Matcher(parse(text), packet_fields(scene, whole_calls=True), scene.facts.start_ns),
    )


def save_new(scene: Scene, choice: Choice, path: str, strip: bool) -> Generator[str, None, str]:
    """For the screen, which replaces no file. Yields its progress, and returns what to say."""
    file, target = None, os.path.expanduser(path)
    try:
        if os.path.lexists(target):
            return f"{path} exists; choose another name."
        file = WholeFile(target)
        count = yield from write(scene, choice, file, strip, empty_too=False)
    except OSError as error:
        return f"Cannot save to {path}: {error.strerror}."
    except (FramesGone, ValueError) as error:
        return f"Cannot save to {path}: {error}."
    finally:
        if file is not None:
            file.close()
    return _saved(count, path, strip) if count else "There are no such packets; nothing was saved."


def save_all(scene: Scene, file: WholeFile, text: str, strip: bool) -> str:
    """For --write. Returns what to say, or raises SourceError."""
    # The comments are for the packets that are saved, whatever the filter says of findings.
    scene = replace(scene, selection=None)
    path = file.path
    choice = matching(scene, text)
    try:
        if isinstance(scene.history, Summaries):
            frames = frames_since(scene, scene.facts.since_ns)
            gathering = gather(scene, scene.history, text, frames)
            steps = _write(scene, choice.what, gathering, file, strip)
        else:
            steps = write(scene, choice, file, strip)
        while True:
            next(steps)
    except StopIteration as done:
        said = _saved(done.value, path, strip)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror}") from error
    except FramesGone as error:
        raise SourceError(f"cannot write {path}: {error}") from error
    assert scene.history is not None
    if (oldest := scene.history.frame_numbers().start) > 1:
        raise SourceError(f"{said}, but frames before {oldest:,} were no longer kept")
    return said


def _saved(count: int, path: str, strip: bool) -> str:
    return f"Saved {plural(count, 'packet')}{', without file data,' if strip else ''} to {path}"


def write(
    scene: Scene, choice: Choice, file: WholeFile, strip: bool, empty_too: bool = True
) -> Generator[str, None, int]:
    """Yields its progress, and returns the number of packets. Raises OSError and FramesGone."""
    gathering = Gathering()
    for done, number in enumerate(choice.candidates, 1):
        sighting = kept_sighting(number, scene)
        if not done % BATCH:
            yield f"choosing packets {done / len(choice.candidates):.0%}"
        if sighting.frame.mark == SECOND_SIGHTING:
            continue
        wanted = choice.wanted(sighting)
        if wanted or (gathering.streams and gathering.is_completed_by(sighting.packet)):
            of_call = sighting.packet.kind == TCP and bool(sighting.calls)
            gathering.add(sighting.frame.number, sighting.packet, of_call, sighting.connections)
    if not gathering.chosen and not empty_too:
        return 0
    return (yield from _write(scene, choice.what, gathering, file, strip))


def _write(
    scene: Scene, what: str, gathering: Gathering, file: WholeFile, strip: bool
) -> Generator[str, None, int]:
    chosen, handshakes = gathering.chosen, gathering.handshakes
    assert scene.history is not None
    kept = sorted(frame for frame in handshakes if frame in scene.history.frame_numbers())
    numbers = (number for number, _ in groupby(merge(chosen, kept)))
    about = f"{what} of {os.path.basename(scene.source)}"
    about += ", with the file data blanked" if strip else ""
    writer, comments = PcapngWriter(printable(about)), _comments(scene)
    stripper = Stripper(scene.facts.protocols)
    file.append(writer.header())
    records, count = [], 0
    for count, number in enumerate(numbers, 1):
        sighting = kept_sighting(number, scene)
        frame = sighting.frame
        data = stripper.strip(sighting) if strip else frame.data
        comment = "\n".join(comments.get(frame.number, ()))
        if count == 1 and scene.facts.skips_data():  # the engine must know before any packet
            records += [writer.interfaces([frame.link_type]), writer.note(SKIPPING)]
        records.append(
            writer.packet(data, frame.wire_length, frame.time_ns, frame.link_type, comment)
        )
        if count == 1:  # after the first interface, where other tools accept it
            records.append(writer.note(_notice(about, len(chosen), scene)))
        if not count % BATCH:
            file.append(b"".join(records))
            records = []
            yield f"saving {min(1, count / len(chosen)):.0%}"
    file.append(b"".join(records) + writer.footer())
    file.complete()
    return count


def _notice(about: str, chosen: int, scene: Scene) -> Notice:
    """For whoever opens the file in rdmatop."""
    if chosen >= scene.facts.packets - scene.facts.second_sightings.count:
        return Notice("copy", f"This file holds {about}.")
    return Notice(EXCERPT, f"This file holds only {about}. The whole may give other findings.")


def _comments(scene: Scene) -> dict[int, list[str]]:
    comments: dict[int, list[str]] = defaultdict(list)
    for finding in (each for top in scene.findings for each in top.family()):
        text = f"rdmatop {finding.severity} {finding.code}: {finding.summary}"
        for frame in finding.frames:
            comments[frame].append(printable(f"{text} (frame {frame} of the whole capture)"))
    return comments
