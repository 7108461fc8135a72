"""Prints or saves the objects that policies mutated and generated."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.ir.summary import Phase
from ostiary.model.values import Json
from ostiary.tools.applying.run import Applied
from ostiary.tools.inputs.resources import identify
from ostiary.tools.offline.answers import PolicyAnswer, changes_of, generated_by


def narrated(answers: Sequence[PolicyAnswer]) -> Iterator[str]:
    """Each policy's output, as it left the object."""
    for answer in answers:
        heading = f"\npolicy {answer.policy.ref.name} applied to {answer.subject.path}:\n"
        if changes := changes_of(answer.results):
            yield f"{heading}{dump_yaml(answer.after)}\n---"
            if answer.phase is Phase.PLAN:
                yield "patched targets: "
                yield from (f"\n{dump_yaml(change.after)}\n---" for change in changes)
            yield "\nMutation:\nMutation has been applied successfully."
        for body in generated_by(answer.results):
            yield f"{heading}{dump_yaml(body)}\n---\n\nGenerate:\nGeneration completed successfully."


def final_objects(applied: Applied) -> list[tuple[str, Json]]:
    """Every resource after all mutations, then patched targets and generated objects, each with a file name."""
    objects = [(f"{subject.identity.name}-mutated", body) for subject, body in applied.objects.items()]
    for answer in applied.answers:
        if answer.phase is Phase.PLAN:
            changed = (each.after for each in changes_of(answer.results))
            objects += [(f"{identify(body).name}-mutated", body) for body in changed]
            objects += [
                (f"{answer.policy.ref.name}-generated", body) for body in generated_by(answer.results)
            ]
    return objects


def as_stream(bodies: Sequence[Json]) -> str:
    return "---\n".join(map(dump_yaml, bodies))


def save(objects: Sequence[tuple[str, Json]], path: Path) -> None:
    """Write one file when the path ends in .yaml or .yml, or else a folder of them."""
    is_file = path.suffix.lower() in (".yaml", ".yml")
    files: dict[Path, list[Json]] = {path: []} if is_file else {}
    for name, body in objects:
        # An object's name must not choose the folder.
        file = path if is_file else path / (re.sub(r"[^\w.-]", "_", name) + ".yaml")
        files.setdefault(file, []).append(body)
    for file, bodies in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o600)  # A generated Secret may be among them.
        file.write_text(as_stream(bodies), encoding="utf-8")
