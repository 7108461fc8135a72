"""Tells which suites to run again: those that are new, and those of which a file has changed."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from ostiary.model.values import Json

# The fields of either format that name files, in lower case, and those that hold more such fields.
_NAMING = frozenset(
    (
        *("policies", "exceptions", "resources", "variables", "userinfo", "context", "targetresources"),
        *("paramresources", "clusterresources", "jsonpayload", "jsonpayloads", "resourcefiles", "crds"),
        *("patchedresources", "generatedresource", "generatedresources", "clonesourceresource"),
        *("template", "constraint", "object", "inventory"),
    )
)
_HOLDING = frozenset(("results", "globalcontextentries", "tests", "cases", "spec"))


class SuiteWatch:
    """`stamp` gives something that differs whenever the files under some paths do."""

    def __init__(self, stamp: Callable[[Sequence[str]], object]) -> None:
        self._stamp = stamp
        self._seen: dict[Path, tuple[list[str], object]] = {}

    def due(self, suites: Sequence[Path]) -> list[Path]:
        """Ask before running them, so that an edit made during the run counts as a change."""
        self._seen = {suite: self._seen[suite] for suite in suites if suite in self._seen}
        changed = [suite for suite in suites if not self._is_unchanged(suite)]
        for suite in changed:
            paths = [str(suite), *_named_by(suite, suite.parent)]
            self._seen[suite] = paths, self._stamp(paths)
        return changed

    def _is_unchanged(self, suite: Path) -> bool:
        return suite in self._seen and self._stamp(self._seen[suite][0]) == self._seen[suite][1]


def _named_by(file: Path, folder: Path, *, follow: bool = True) -> Iterator[str]:
    try:
        bodies = [document.body for document in read_documents([file], locate=False)]
    except InputError:
        return  # Running the suite reports it, and mending it changes the file.
    for key, name in _names(bodies, ""):
        yield str(folder / name)
        if follow and key == "clusterresources":  # These name CRD files in turn.
            yield from _named_by(folder / name, folder, follow=False)


def _names(value: Json, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _names(item, key)
    elif isinstance(value, dict) and (not key or key in _HOLDING):
        for name, item in value.items():
            if (key, name.lower()) != ("results", "resources"):  # A row's are objects, not files.
                yield from _names(item, name.lower())
    elif isinstance(value, str) and value and key in _NAMING and "\0" not in value:
        yield key, value
