"""`ostiary push`: uploads policies to a registry, as `kyverno oci push` does."""

import argparse
import os
from collections import Counter
from pathlib import Path

from ostiary.cli.flags.images import add_registry_flags, image_settings
from ostiary.cli.flags.parser import FlagParser
from ostiary.dialects.units import configures_policies
from ostiary.documents.document import Document
from ostiary.documents.files import find_files
from ostiary.images.policy_artifacts import MAX_BYTES, MAX_FILES, as_bundle, as_layers
from ostiary.images.settings import OCI_URL
from ostiary.model.errors import InputError, UsageError
from ostiary.tools.inputs.artifacts import with_registry
from ostiary.tools.inputs.policy_files import load_policies, read_policy_files
from ostiary.tools.terminal import warn

EXAMPLES = """examples:
  ostiary push policies/ oci://registry.example.com/policies:v1
  ostiary push policies/ -i registry.example.com/policies:v1 --tests

It prints the URL with its digest, which `apply`, `test`, `plan` and `serve` take.
"""
_BUNDLED = ("policies.kyverno.io/v1", "policies.kyverno.io/v1beta1")


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("paths", nargs="+", metavar="PATH", help="policy files and folders, and then the oci:// URL")
    add("-i", "--image", metavar="NAME", help="in place of the URL, as for `kyverno oci push`")
    add(
        "--format",
        choices=("layers", "bundle"),
        default="layers",
        help="Kyverno reads layers up to 1.19, and a bundle from 1.20 on",
    )
    add("--tests", action="store_true", help="add all YAML and JSON files of the folders, for `ostiary test`")
    parser.no_effect("--tests", reason="with --format=bundle", when=lambda given: given.format == "bundle")
    add_registry_flags(parser.group("registry"))


def run(arguments: argparse.Namespace) -> int:
    paths = [each for each in arguments.paths if not each.startswith(OCI_URL)]
    urls = [each for each in (*arguments.paths, arguments.image) if each and each not in paths]
    if len(urls) != 1 or not paths:
        raise UsageError(
            "name the policies, and one place for them like oci://registry.example.com/policies:v1"
        )
    documents = _read_policies(paths)
    if arguments.format == "bundle":
        if misfit := next((each for each in documents if each.api_version not in _BUNDLED), None):
            problem = f"a bundle holds only {' and '.join(_BUNDLED)}; use --format=layers"
            raise InputError(problem, misfit.origin("apiVersion"))
        artifact = as_bundle(documents)
    else:
        artifact = as_layers(documents, _whole_folders(paths) if arguments.tests else {})
    url = OCI_URL + urls[0].removeprefix(OCI_URL)
    print(with_registry(image_settings(arguments), lambda registry: registry.push(url, artifact)))
    return 0


def _read_policies(paths: list[str]) -> list[Document]:
    """Every policy must load. Other objects stay behind, since they may be Secrets."""

    def stop(error: InputError) -> None:
        raise error

    found = [each for each in read_policy_files(paths, warn, stop).documents if each.kind]
    load_policies(found, warn, stop)
    kept: dict[tuple[str, ...], Document] = {}
    for each in filter(configures_policies, found):
        first = kept.setdefault((each.group, each.kind, each.namespace, each.name), each)
        if first is not each:
            problem = f"is also defined at {first.file}:{first.line}; rename or remove one"
            raise InputError(problem, each.origin("metadata.name"))
    if not kept:
        raise InputError(f"there is no policy in {', '.join(paths)}")
    if others := Counter(each.kind for each in found if not configures_policies(each)):
        warn("left out of the policies: " + ", ".join(f"{count} {kind}" for kind, count in others.items()))
    return list(kept.values())


def _whole_folders(paths: list[str]) -> dict[str, bytes]:
    """Suites often lie in hidden folders named `.kyverno-test`."""
    if not all(map(os.path.isdir, paths)):
        raise UsageError("--tests takes folders, since a suite names the files beside it")
    folders = [Path(os.path.abspath(path)) for path in paths]
    root = os.path.commonpath(folders)
    files = find_files([*folders, *(each for folder in folders for each in folder.rglob(".kyverno-test"))])
    if len(files) > MAX_FILES or sum(file.stat().st_size + 2048 for file in files) > MAX_BYTES:
        raise InputError(f"the folders hold over {MAX_FILES} files, or over {MAX_BYTES} bytes; push fewer")
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}
