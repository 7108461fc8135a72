"""Reads a large file after each edit, and parses only the documents and list items whose text is new."""

from pathlib import Path
from typing import NoReturn

from ostiary.documents.block_yaml import BlockReader
from ostiary.documents.document import Document
from ostiary.documents.streaming import stream_documents
from ostiary.model.errors import InputError
from ostiary.model.values import JsonObject


class Rereader(BlockReader):
    """For one file. Documents of the same text share their values, so nobody may change those."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, int], tuple[JsonObject, int]] = {}
        self._current: dict[tuple[str, int], tuple[JsonObject, int]] = {}

    def documents(self, file: Path) -> list[Document]:
        """As `read_documents` gives them, or raises InputError."""
        self._current = {}
        documents = list(stream_documents([file], _refuse, _refuse, self))
        self._last = self._current
        return documents

    def read(self, text: str, depth: int = 0) -> tuple[JsonObject, int]:
        key = text, depth
        body, skipped = self._current[key] = self._last.get(key) or super().read(text, depth)
        return dict(body), skipped  # A List's reader takes its `items` out.


def _refuse(error: InputError) -> NoReturn:
    raise error
