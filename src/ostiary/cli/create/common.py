"""What the `create` commands share: flags that hold lists and pairs, and where the document goes."""

from argparse import ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path

from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.values import JsonObject
from ostiary.tools.scaffolding.new_files import write_new


def add_output(parser: FlagParser) -> None:
    parser.add("-o", "--output", metavar="FILE", help="a new file to write (default: standard output)")


def add_list(parser: FlagParser, *names: str, metavar: str, help: str, required: bool = False) -> None:
    """A flag that may be repeated, or list its values with commas."""
    parser.add(
        *names, action="extend", type=_listed, default=[], metavar=metavar, help=help, required=required
    )


def pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    found = []
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise ArgumentTypeError(f'"{text}" is not KEY=VALUE')
        found.append((key, value))
    return found


def given(**fields: object) -> JsonObject:
    """Leave out the fields that are empty."""
    return {key: value for key, value in fields.items() if value}


def emit(document: JsonObject, output: str | None) -> int:
    if output:
        write_new({Path(output): dump_yaml(document)})
    else:
        print(dump_yaml(document), end="")
    return 0


def _listed(text: str) -> list[str]:
    return [part for part in text.split(",") if part]
