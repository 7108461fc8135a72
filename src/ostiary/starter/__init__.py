"""The policies that `ostiary serve` enforces when it is given none."""

from pathlib import Path

from ostiary.model.document import Document
from ostiary.model.files import read_documents


def starter_folder() -> Path:
    return Path(__file__).parent / "policies"


def starter_documents() -> list[Document]:
    return read_documents([starter_folder()])
