import json
from pathlib import Path

import msgspec
import pytest

from ostiary.model.errors import InputError
from ostiary.tools.recording.format import HEADER, read_entries, segments_of
from ostiary.tools.recording.segments import SegmentWriter

# Written once and never changed: every release must open it whole.
VERSION_1 = Path(__file__).with_name("version-1")
LINES = next(VERSION_1.iterdir()).read_bytes().splitlines(keepends=True)[1:]


def read(folder):
    warnings = []
    return [entry for entry, _ in read_entries(segments_of([folder]), warnings.append)], warnings


def test_version_1_opens_whole():
    entries, warnings = read(VERSION_1)
    assert ([json.loads(msgspec.json.encode(each)) for each in entries], warnings) == (
        list(map(json.loads, LINES)),
        [],
    )


@pytest.mark.parametrize("tail", [LINES[0][:50], b"\0" * 40], ids=["a line cut short", "unwritten blocks"])
def test_a_crash_costs_only_the_last_line(tmp_path, tail):
    (tmp_path / "reviews-1.jsonl").write_bytes(HEADER + LINES[0] + tail)
    (tmp_path / "reviews-2.jsonl").write_bytes(HEADER[:9])
    writer = SegmentWriter(tmp_path, 1 << 20)
    writer.append(LINES[1])
    writer.close()
    entries, (warning,) = read(tmp_path)
    assert [each.request["uid"] for each in entries] == ["first", "second"]
    assert "reviews-1.jsonl:3: this review is damaged or was cut short" in warning


def test_the_oldest_files_go_and_no_other_file_does(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    writer = SegmentWriter(tmp_path, 20_000)
    for number in range(300):
        assert writer.append(LINES[1].replace(b"second", b"%d" % number))
        assert sum(each.stat().st_size for each in tmp_path.glob("*.jsonl")) <= 20_000
    assert not writer.append(b"x" * 20_000)
    writer.close()
    kept = [int(each.request["uid"]) for each in read(tmp_path)[0]]
    assert len(kept) > 25
    assert kept == list(range(300 - len(kept), 300))
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize(
    ("header", "problem"),
    [
        (b'{"format":"ostiary-recording","version":2}\n', "version 2 of the format"),
        (b"{}\n", "is not a recording"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, header, problem):
    (tmp_path / "reviews-1.jsonl").write_bytes(header + LINES[0])
    with pytest.raises(InputError, match=problem):
        read(tmp_path)
