import shutil

import pytest

from ostiary.tools.recording.format import HEADER, PATTERN
from ostiary.tools.recording.segments import SegmentWriter


@pytest.mark.parametrize(
    "disturb",
    [
        pytest.param(lambda path: path.unlink(), id="file deleted"),
        pytest.param(lambda path: shutil.rmtree(path.parent), id="folder deleted"),
        pytest.param(lambda path: path.rename(path.parent.parent / "taken"), id="file moved away"),
        pytest.param(lambda path: path.write_bytes(b""), id="file emptied"),
    ],
)
def test_a_recording_goes_on_in_a_new_file(tmp_path, caplog, disturb):
    folder = tmp_path / "recording"
    writer = SegmentWriter(folder, 1 << 20)
    assert writer.append(b"before\n")
    disturb(*folder.glob(PATTERN))
    assert writer.append(b"after\n")
    writer.close()
    assert max(folder.glob(PATTERN)).read_bytes() == HEADER + b"after\n"
    assert "recording goes on in a new file" in caplog.text
