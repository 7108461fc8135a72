"""The forms in which `apply` gives its results. Each spools its text, so that the order holds in flat memory."""

import sys
from collections.abc import Iterable, Sequence
from typing import Protocol, TextIO

import orjson

from ostiary.documents.spool import SpooledList
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.values import Json
from ostiary.tools.applying.verdicts import CountedVerdict, as_text
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.terminal import table_lines


class Output(Protocol):
    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        """Take in one subject."""

    def finish(self) -> None:
        """Print or save, once all are judged."""


class Failures:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._texts = SpooledList[str]()

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        if text := "".join(f"{line}\n" for line in as_text(verdicts)):
            self._texts.append(text)

    def finish(self) -> None:
        self._file.writelines(self._texts)


class ResultTable:
    def __init__(self, file: TextIO, detailed: bool, colour: bool) -> None:
        self._file, self._colour = file, colour
        self._headers = ["ID", "POLICY", "RULE", "RESOURCE", "RESULT", "REASON", *["MESSAGE"] * detailed]
        self._rows = SpooledList[list[str]]()

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        resource = judgement.subject.path.removeprefix("/")
        for number, verdict in enumerate(verdicts, len(self._rows) + 1):
            result, status = verdict.result, verdict.status.capitalize()
            row = [number, result.policy.key, result.rule, resource, status, "", result.message]
            self._rows.append([str(cell) for cell in row[: len(self._headers)]])

    def finish(self) -> None:
        self._file.writelines(f"{line}\n" for line in table_lines(self._headers, self._rows, self._colour))


def document_text(body: Json, output_format: str) -> str:
    return f"{orjson.dumps(body).decode()}\n" if output_format == "json" else dump_yaml(body)


def print_documents(texts: Iterable[str], output_format: str) -> None:
    for number, text in enumerate(texts):
        sys.stdout.write(f"---\n{text}" if number and output_format == "yaml" else text)
