"""Where the queries of `jp` come from."""

from collections.abc import Sequence

from ostiary.documents.files import read_text


def read_queries(typed: Sequence[str], file_lists: Sequence[str]) -> list[str]:
    """Those on the command line, then one from each file. With neither, one from standard input."""
    files = [name for names in file_lists for name in names.split(",") if name] or ([] if typed else ["-"])
    return [*typed, *(read_text(name).strip() for name in files)]


def heading(query: str) -> str:
    return "\n".join(f"# {line}" for line in query.splitlines())
