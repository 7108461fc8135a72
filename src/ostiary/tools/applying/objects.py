"""Prints or saves the objects that policies mutated and generated."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

from ostiary.documents.spool import SpooledList
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.ir.summary import Phase
from ostiary.model.values import Json
from ostiary.tools.applying.outputs import document_text, print_documents
from ostiary.tools.applying.verdicts import CountedVerdict
from ostiary.tools.inputs.resources import identify
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.offline.answers import PolicyAnswer, changes_of, generated_by


class Narration:
    """Each policy's output, as it left the object."""

    def __init__(self) -> None:
        self._texts = SpooledList[str]()

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        if any(verdict.result.plans for verdict in verdicts):
            self._texts.extend(f"{text}\n" for answer in judgement.answers for text in _narrated(answer))

    def finish(self) -> None:
        sys.stdout.writelines(self._texts)


class FinalObjects:
    """Every resource after all mutations, then patched targets and generated objects.

    They are printed, or saved: in one file when the path ends in .yaml or .yml, or else in a folder of them.
    """

    def __init__(self, output_format: str = "yaml", path: Path | None = None) -> None:
        self._format, self._path = output_format, path
        self._resources = SpooledList[tuple[str, str]]()  # each text, after a name for its file
        self._planned = SpooledList[tuple[str, str]]()

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        if not judgement.subject.is_payload:
            name = judgement.subject.identity.name
            self._resources.append((f"{name}-mutated", document_text(judgement.object, self._format)))
        for answer in judgement.answers:
            self._planned.extend((name, document_text(body, self._format)) for name, body in _planned(answer))

    def finish(self) -> None:
        objects = chain(self._resources, self._planned)
        if self._path is None:
            print_documents((text for _, text in objects), self._format)
        elif self._path.suffix.lower() in (".yaml", ".yml"):
            _save((text for _, text in objects), self._path, is_new=True)
        else:
            saved: set[str] = set()
            # An object's name must not choose the folder.
            for name, group in groupby(objects, lambda named: re.sub(r"[^\w.-]", "_", named[0])):
                _save((text for _, text in group), self._path / f"{name}.yaml", is_new=name not in saved)
                saved.add(name)


def _narrated(answer: PolicyAnswer) -> Iterator[str]:
    heading = f"\npolicy {answer.policy.ref.name} applied to {answer.subject.path}:\n"
    if changes := changes_of(answer.results):
        yield f"{heading}{dump_yaml(answer.after)}\n---"
        if answer.phase is Phase.PLAN:
            yield "patched targets: "
            yield from (f"\n{dump_yaml(change.after)}\n---" for change in changes)
        yield "\nMutation:\nMutation has been applied successfully."
    for body in generated_by(answer.results):
        yield f"{heading}{dump_yaml(body)}\n---\n\nGenerate:\nGeneration completed successfully."


def _planned(answer: PolicyAnswer) -> Iterator[tuple[str, Json]]:
    if answer.phase is Phase.PLAN:
        for change in changes_of(answer.results):
            yield f"{identify(change.after).name}-mutated", change.after
        for body in generated_by(answer.results):
            yield f"{answer.policy.ref.name}-generated", body


def _save(texts: Iterator[str], path: Path, *, is_new: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)  # A generated Secret may be among them.
    with path.open("w" if is_new else "a", encoding="utf-8") as file:
        file.writelines(f"---\n{text}" if number or not is_new else text for number, text in enumerate(texts))
