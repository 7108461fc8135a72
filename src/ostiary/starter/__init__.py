"""The policies that `ostiary serve` enforces when it is given none."""

from pathlib import Path

from ostiary.documents.document import Document
from ostiary.documents.files import read_documents


def starter_folder() -> Path:
    return Path(__file__).parent / "policies"


def starter_documents() -> list[Document]:
    return read_documents([starter_folder()])
