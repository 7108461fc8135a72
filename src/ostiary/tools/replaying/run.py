"""Reads a recording twice: first to learn which webhooks were called, then to replay each review."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.model.errors import InputError, Origin
from ostiary.model.request import Request, Route
from ostiary.tools.inputs.policy_files import load_whole_set
from ostiary.tools.recording.format import RecordingEntry, read_entries, segments_of
from ostiary.tools.replaying.replayer import Replayer, split_path
from ostiary.tools.replaying.summary import Summary, Tallier
from ostiary.tools.terminal import warn


def replay(recordings: Sequence[str], policies: Sequence[str], examples: int) -> Summary:
    segments = segments_of(recordings)
    loaded = load_whole_set(policies, warn)
    if not loaded.policies:
        raise InputError("holds no policy", Origin(", ".join(policies)))
    snapshot = Snapshot(loaded.policies, loaded.exceptions).for_admission()
    paths: dict[tuple[str, Route], set[str]] = {}
    for entry in _with_progress(segments, "Reading"):
        webhook, selection = split_path(entry.path)
        paths.setdefault((webhook, Request(entry.request).route), set()).add(selection)
    if not paths:
        raise InputError("holds no review yet", Origin(", ".join(recordings)))
    replayer = Replayer(snapshot, FileFacts(each.body for each in loaded.objects), paths)
    tallier = Tallier(snapshot, examples)
    for entry in _with_progress(segments, "Replaying"):
        tallier.add(entry, replayer.replay(entry))
    return tallier.finish()


def _with_progress(segments: list[Path], doing: str) -> Iterator[RecordingEntry]:
    """Show a line a second at a terminal, and in a log one for each tenth of a long recording."""
    total = sum(segment.stat().st_size for segment in segments if segment.exists()) or 1
    at_terminal, done, shown_at, shown_tenths = sys.stderr.isatty(), 0, time.monotonic(), 0
    complain = warn if doing == "Replaying" else lambda _: None
    for count, (entry, size) in enumerate(read_entries(segments, complain), 1):
        yield entry
        done += size
        if count % 1000 == 0:
            tenths = 10 * done // total
            if time.monotonic() > shown_at + 1 if at_terminal else tenths > shown_tenths:
                line = f"{doing}: {min(done / total, 1):.0%}, {count:,} reviews"
                print(line, end="\r" if at_terminal else "\n", file=sys.stderr, flush=True)
                shown_at, shown_tenths = time.monotonic(), tenths
    if at_terminal:
        print("\x1b[K", end="", file=sys.stderr)
