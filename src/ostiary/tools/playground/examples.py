"""What the page can start from: the user's files, and an example of each dialect."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ostiary.documents.files import find_files, read_text
from ostiary.model.errors import InputError
from ostiary.tools.playground.messages import MAX_PANE_CHARACTERS

# Each file has its title on the first line, then the policy, this line, and the object.
_DIVIDER = "--- # the object\n"


class StartingPoint(Struct, frozen=True):
    title: str
    policy: str
    object: str


def starting_points(policies: Sequence[str] = (), objects: Sequence[str] = ()) -> list[StartingPoint]:
    examples = [_example(file) for file in sorted(Path(__file__).with_name("samples").glob("*.yaml"))]
    if not (policies or objects):
        return examples
    own = StartingPoint(
        "Your files", _joined(policies) or examples[0].policy, _joined(objects) or examples[0].object
    )
    return [own, *examples]


def _example(file: Path) -> StartingPoint:
    title, _, text = file.read_text().partition("\n")
    return StartingPoint(title.removeprefix("# "), *text.split(_DIVIDER))


def _joined(paths: Sequence[str]) -> str:
    text = "---\n".join(read_text(file).removesuffix("\n") + "\n" for file in find_files(paths))
    if len(text) > MAX_PANE_CHARACTERS:
        raise InputError(f"{', '.join(paths)}: a pane holds {MAX_PANE_CHARACTERS:,} characters; name less")
    return text
