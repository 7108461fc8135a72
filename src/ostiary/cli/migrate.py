"""`ostiary migrate`: prints classic Kyverno policies as CEL ones."""

import argparse
import sys

from ostiary.analysis.schemas import ANY, KnownKind, Schemas
from ostiary.cli.flags.parser import FlagParser
from ostiary.dialects.units import sort_documents
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import InputError, UsageError
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.policy_files import read_policy_files
from ostiary.tools.inputs.resources import read_objects
from ostiary.tools.migrating.converter import convert, is_classic
from ostiary.tools.migrating.kyverno.program import Kyverno, find_kyverno
from ostiary.tools.migrating.verifier import Verifier
from ostiary.tools.migrating.writing.migrations import Migration
from ostiary.tools.terminal import one_line, warn

EXAMPLES = """examples:
  ostiary migrate policies/ > migrated.yaml
  ostiary migrate policies/ exceptions/ crds/ --verify -r manifests/
  ostiary migrate policy.yaml --verify --recording traffic/
  ostiary migrate policies/ --cluster --verify --kyverno ./bin/kyverno

The new documents go to standard output, and all else to standard error. The exit code is 1 if a policy was
not converted or not exactly, or if --verify found a difference.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("paths", nargs="*", metavar="POLICY", help="a file, a folder, or -; exceptions and CRDs go here too")
    add("--verify", action="store_true", help="run old and new on objects made from each policy's own fields")
    add("-r", "--resource", action="append", default=[], metavar="PATH", help="with --verify, on these too")
    add("--recording", metavar="FOLDER", help="with --verify, on what `ostiary serve --record` wrote too")
    add("--kyverno", metavar="PROGRAM", help="with --verify, in this program too (default: kyverno on PATH)")
    add("--no-kyverno", action="store_true", help="with --verify, in Ostiary alone")
    parser.no_effect("--kyverno", reason="with --no-kyverno", when=lambda given: given.no_kyverno)
    parser.only_with("--verify", "--resource", "--recording", "--kyverno", "--no-kyverno")
    add(
        "-c",
        "--cluster",
        action="store_true",
        help="take the plurals and types of custom kinds from a cluster",
    )
    add("--kubeconfig", metavar="FILE", help="with --cluster (default: as kubectl finds it)")
    add("--context", help="with --cluster, the kubeconfig's context")
    parser.only_with("--cluster", "--kubeconfig", "--context")
    add(
        "--deny-existing-violations",
        action="store_true",
        help="write shorter policies, which also deny updates to objects that already violate them",
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.paths:
        raise UsageError("name the policies to convert")
    kyverno = find_kyverno(arguments.kyverno) if arguments.verify and not arguments.no_kyverno else None
    faults: list[InputError] = []
    found = sort_documents(read_policy_files(arguments.paths, warn, faults.append).documents)
    for fault in faults:
        print(f"Not converted: {fault}", file=sys.stderr)
    units = [unit for unit in found.units if is_classic(unit)]
    if not units:
        raise InputError(f"there is no classic (kyverno.io) policy in {', '.join(arguments.paths)}")
    objects = [document.body for document in found.objects if document.kind]
    resources = read_objects(arguments.resource, warn)
    schemas = _schemas([*objects, *(document.body for document in resources)], arguments)
    conversions = convert(units, schemas, keep_existing_violations=not arguments.deny_existing_violations)
    converted = [each for each in conversions if not each.refusals]
    _report(conversions)
    print("---\n".join(_as_yaml(each) for each in converted if each.documents), end="")
    inexact = sum(not each.is_exact for each in converted)
    caveat = f", {inexact} of them not exactly" if inexact else ""
    print(f"Converted {len(converted)} of {len(conversions)}{caveat}.", file=sys.stderr)
    differing = 0
    if arguments.verify:
        verifier = Verifier(converted, objects, resources, arguments.recording)
        differing = _verify(verifier, kyverno, declined=arguments.no_kyverno)
    return int(not all(each.is_exact for each in conversions) or differing > 0 or bool(faults))


def _report(conversions: list[Migration]) -> None:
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


def _as_yaml(conversion: Migration) -> str:
    notes = "".join(f"# Note: {one_line(note)}\n" for note in conversion.notes)
    return notes + "---\n".join(map(dump_yaml, conversion.documents))


def _schemas(objects: list[JsonObject], arguments: argparse.Namespace) -> Schemas:
    """A CRD among the inputs goes before the cluster's."""
    if not arguments.cluster:
        return Schemas(objects)
    import asyncio

    from ostiary.tools.migrating.cluster_kinds import read_kinds

    definitions, served = asyncio.run(read_kinds(arguments.kubeconfig, arguments.context, warn))
    schemas = Schemas([*objects, *definitions])
    typed = {kind.resource for kind in schemas.kinds}
    schemas.kinds += [KnownKind(resource, ANY) for resource in served if resource not in typed]
    return schemas


def _verify(verifier: Verifier, kyverno: Kyverno | None, *, declined: bool) -> int:
    differing = verifier.in_ostiary()
    if kyverno:
        return differing + verifier.in_kyverno(kyverno)
    reason = (
        "--no-kyverno was given" if declined else "no kyverno program is on PATH; name one with --kyverno"
    )
    print(f"Not verified in Kyverno: {reason}.", file=sys.stderr)
    return differing
