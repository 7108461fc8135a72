"""`ostiary migrate`: prints classic Kyverno policies as CEL ones."""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain

from ostiary.cli.flags import UsageError
from ostiary.dialects.units import sort_documents
from ostiary.facts.files import FileFacts
from ostiary.model.errors import InputError
from ostiary.model.files import read_documents
from ostiary.model.lookups import Facts
from ostiary.model.request import Request, request_for
from ostiary.model.values import JsonObject
from ostiary.model.yaml_writer import dump_yaml
from ostiary.tools.inputs.resources import read_objects, subjects_of
from ostiary.tools.linting.schemas import Schemas
from ostiary.tools.migrating.converter import Conversion, convert
from ostiary.tools.migrating.samples import derived_requests
from ostiary.tools.migrating.verification import Comparison, Difference, describe
from ostiary.tools.terminal import indented, object_diff, one_line, warn

_EXAMPLES = """examples:
  ostiary migrate policies/ > migrated.yaml
  ostiary migrate policies/ exceptions/ crds/ --verify -r manifests/
  ostiary migrate policy.yaml --verify --recording traffic/

The new documents go to standard output, and all else to standard error. The exit code is 1 if a policy was
not converted or not exactly, or if --verify found a difference.
"""
_DERIVED_PER_RULE = 200
_SHOWN_PER_POLICY = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("paths", nargs="*", metavar="POLICY", help="a file, a folder, or -; exceptions and CRDs go here too")
    add("--verify", action="store_true", help="run old and new on objects made from each policy's own fields")
    add("-r", "--resource", action="append", default=[], metavar="PATH", help="with --verify, on these too")
    add("--recording", metavar="FOLDER", help="with --verify, on what `ostiary serve --record` wrote too")
    add(
        "--deny-existing-violations",
        action="store_true",
        help="write shorter policies, which also deny updates to objects that already violate them",
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.paths:
        raise UsageError("name the policies to convert")
    if (arguments.resource or arguments.recording) and not arguments.verify:
        raise UsageError("-r and --recording go with --verify")
    found = sort_documents(read_documents(arguments.paths))
    units = [unit for unit in found.units if unit.document.group == "kyverno.io"]
    if not units:
        raise InputError(f"there is no classic (kyverno.io) policy in {', '.join(arguments.paths)}")
    objects = [document.body for document in found.objects if document.kind]
    conversions = convert(
        units, Schemas(objects), keep_existing_violations=not arguments.deny_existing_violations
    )
    converted = [each for each in conversions if not each.refusals]
    _report(conversions)
    print("---\n".join(_as_yaml(each) for each in converted if each.documents), end="")
    inexact = sum(not each.is_exact for each in converted)
    caveat = f", {inexact} of them not exactly" if inexact else ""
    print(f"Converted {len(converted)} of {len(conversions)}{caveat}.", file=sys.stderr)
    differing = _verify(converted, objects, arguments) if arguments.verify else 0
    return int(not all(each.is_exact for each in conversions) or differing > 0)


def _report(conversions: list[Conversion]) -> None:
    harmless: dict[str, list[str]] = {}
    for conversion in conversions:
        for refusal in conversion.refusals:
            print(f"Not converted: {refusal}", file=sys.stderr)
        for note, matters in () if conversion.refusals else conversion.notes.items():
            if matters:
                print(one_line(f"Not exact: {conversion.unit.ref}: {note}"), file=sys.stderr)
            else:
                harmless.setdefault(note, []).append(str(conversion.unit.ref))
    for note, (first, *others) in harmless.items():
        more = f" and {len(others)} more" if others else ""
        print(one_line(f"Note: {first}{more}: {note}"), file=sys.stderr)


def _as_yaml(conversion: Conversion) -> str:
    notes = "".join(f"# Note: {one_line(note)}\n" for note in conversion.notes)
    return notes + "---\n".join(map(dump_yaml, conversion.documents))


def _verify(converted: list[Conversion], objects: list[JsonObject], arguments: argparse.Namespace) -> int:
    documents = read_objects(arguments.resource, warn)
    facts = FileFacts([*objects, *(document.body for document in documents)], complete=True)
    given = [
        Request(subject.request)
        if subject.request
        else request_for(
            subject.body, resource=facts.catalog.of_kind(subject.identity.api_version, subject.identity.kind)
        )
        for subject in subjects_of(documents, facts.catalog)
    ]
    exceptions = [each for each in converted if each.unit.is_exception]
    differing = tried = 0
    for policy in (each for each in converted if not each.unit.is_exception):
        comparison, namespace, found = Comparison(policy, exceptions), policy.unit.ref.namespace, 0
        derived = (
            request
            for rule in policy.rules
            for request in derived_requests(rule, _DERIVED_PER_RULE, namespace)
        )
        for request, source in chain(
            ((each, facts) for each in given),
            _recorded(arguments.recording, facts),
            ((each, facts) for each in derived),
        ):
            tried += 1
            for difference in comparison.differences(request, source):
                found += 1
                if found <= _SHOWN_PER_POLICY:
                    _show(policy, difference)
        if found > _SHOWN_PER_POLICY:
            print(f"... and {found - _SHOWN_PER_POLICY} more for {policy.unit.ref}", file=sys.stderr)
        differing += found
    print(f"Verified on {tried} requests: {differing} difference{'s' * (differing != 1)}.", file=sys.stderr)
    return differing


def _recorded(folder: str | None, files: Facts) -> Iterator[tuple[Request, Facts]]:
    if folder:
        from ostiary.tools.recording.format import read_entries, segments_of

        for entry, _ in read_entries(segments_of([folder]), warn):
            yield Request(entry.request), files


def _show(policy: Conversion, difference: Difference) -> None:
    heading = f"Differs: {policy.unit.ref}: {describe(difference.request)}: {difference.what}"
    if isinstance(difference.before, str | bool):
        detail = (
            f"was {difference.before}, is {difference.after}, for\n{dump_yaml(difference.request.subject)}"
        )
    else:
        detail = object_diff(difference.before, difference.after, "classic", "converted")
    print(one_line(heading), indented(detail, 2), sep="\n", file=sys.stderr)
