"""The flags that say what `apply` and `explain` evaluate, and the loading of what they name."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ostiary.cli.flags.git import need_git_url
from ostiary.cli.flags.images import add_image_flags
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.outside import registry_facts
from ostiary.dialects.units import configures_policies, is_policy
from ostiary.documents.document import Document
from ostiary.documents.files import find_files
from ostiary.facts.catalog import Catalog
from ostiary.facts.files import Mocks
from ostiary.model.errors import InputError, Origin, UsageError
from ostiary.model.request import OPERATIONS
from ostiary.tools.evaluator import Evaluator
from ostiary.tools.inputs.policies import Loaded, dialect_of, is_exception, load_policies
from ostiary.tools.inputs.policy_files import PolicyFiles, is_stub, read_policy_files, unless_matching_nothing
from ostiary.tools.inputs.remote import Git, local_path
from ostiary.tools.inputs.resources import Subject, read_objects, read_payload, subjects_of
from ostiary.tools.inputs.side_files import Surroundings, User, read_context, read_user
from ostiary.tools.inputs.values import Values, read_values_file
from ostiary.tools.stand_ins import World
from ostiary.tools.terminal import warn

_DEFINITION = "CustomResourceDefinition"


class Inputs(Struct, frozen=True):
    loaded: Loaded
    subjects: list[Subject]
    world: World
    values: Values
    user: User
    faults: list[InputError]  # of the policies and objects that could not be used; each was shown

    def require_whole(self) -> None:
        """Fail the run, after the rest was judged."""
        if self.faults:
            sys.stdout.flush()
            first, others = self.faults[0], len(self.faults) - 1
            place = Origin(first.origin.file, first.origin.line)
            more = f", and {others} more above" if others else ""
            raise InputError(
                f"not all was judged, because of {place} ({first.problem.splitlines()[0]}){more}"
            )

    def evaluator(self) -> Evaluator:
        return Evaluator(
            self.loaded.policies, self.loaded.exceptions, self.world, self.values, self.user.info
        )


def add_evaluation_flags(parser: FlagParser) -> None:
    parser.add("paths", nargs="*", metavar="POLICY", help="a file, a folder, a URL, or - for stdin")
    add = parser.group(
        "input", "A flag that takes paths may be repeated, or list them with commas or spaces."
    )

    def several(*names: str, help: str, metavar: str = "PATH") -> None:
        add(*names, action="extend", type=_split, default=[], metavar=metavar, help=help)

    several("-r", "--resource", "--resources", help="objects or AdmissionReviews: a file, a folder, or -")
    several("--json", help="a payload for policies in JSON mode")
    several("--target-resource", "--target-resources", help="objects for mutate-existing rules to change")
    several("--parameter-resource", help="parameters of native policies")
    several("--crd-paths", help="CustomResourceDefinitions, for plurals and scopes")
    several("-e", "--exception", "--exceptions", help="PolicyExceptions")
    several("-s", "--set", metavar="NAME=VALUE", help="a variable's value")
    add("-f", "--values-file", metavar="FILE", help="a Values file")
    add("-u", "--userinfo", metavar="FILE", help="a UserInfo file")
    add("--context-file", metavar="FILE", help="a Context file: objects and images for lookups")
    add(
        "--exceptions-within-resources",
        "--exceptions-with-resources",
        action="store_true",
        help="honour the PolicyExceptions among the resources",
    )
    add("--exceptions-within-policies", action="store_true", help="honour those among the policies")
    add("-n", "--namespace", default="", help="for objects that name none; with --cluster, the one to read")
    add("--registry", action="store_true", help="ask image registries")
    add_image_flags(parser, lasting=False)
    add("-b", "--git-branch", default="", metavar="BRANCH", help="the branch of a git URL")
    add("--username", default="", help="for a git URL")
    add("--password", default="", help="for a git URL; OSTIARY_PASSWORD keeps it out of the process list")
    need_git_url(parser, "--git-branch", "--username", "--password")
    add("--remove-color", action="store_true", help="print no colour")
    add("-v", "--v", type=int, metavar="LEVEL", help="Kyverno's log level; has no effect")


def load_inputs(
    arguments: argparse.Namespace, cleanup: ExitStack, more_policies: Sequence[Document] = ()
) -> Inputs:
    """A policy or an object that cannot be used is named, and the others are loaded."""
    others = (
        arguments.exception,
        arguments.target_resource,
        arguments.parameter_resource,
        arguments.crd_paths,
    )
    side_files = [arguments.values_file, arguments.userinfo, arguments.context_file]
    if list(chain(arguments.paths, arguments.resource, arguments.json, *others, side_files)).count("-") > 1:
        raise UsageError("only one of the policies and the resources can come from standard input")
    git = Git(arguments.git_branch, arguments.username, arguments.password)
    faults: list[InputError] = []

    def on_fault(error: InputError) -> None:
        if not getattr(arguments, "continue_on_error", True):
            raise error
        print(f"Error: {error}", file=sys.stderr)
        faults.append(error)

    def objects(paths: list[str]) -> list[Document]:
        return read_objects((local_path(path, git, cleanup) for path in paths), warn, on_fault=on_fault)

    values = _values(arguments)
    sources = {source: local_path(source, git, cleanup) for source in arguments.paths}
    files = read_policy_files(list(sources.values()), warn, on_fault)
    policies = [*files.documents, *more_policies]
    resources = objects(arguments.resource)
    exceptions = _exceptions_among(policies, objects(arguments.exception), arguments)
    if arguments.exceptions_within_resources:
        exceptions += filter(is_exception, resources)
        resources = [document for document in resources if not is_exception(document)]
    loaded = load_policies(
        [*(each for each in policies if not is_exception(each)), *exceptions],
        warn,
        unless_matching_nothing(warn, on_fault),
    )
    _account_for_sources(sources, files, bool(faults or any(map(is_policy, more_policies))))
    context = read_context(arguments.context_file) if arguments.context_file else Surroundings()
    user = read_user(arguments.userinfo) if arguments.userinfo else User()
    supplied = [*objects(arguments.crd_paths), *objects(arguments.parameter_resource), *loaded.objects]
    bodies = [*context.objects, *(document.body for document in supplied if document.kind)]
    catalog = Catalog((*bodies, *(document.body for document in resources)))
    subjects = subjects_of(resources, catalog, arguments.namespace or "default")
    targets = subjects_of(objects(arguments.target_resource), catalog, arguments.namespace or "default")
    world = World(
        namespaces=values.namespaces,
        supplied=bodies,
        targets=[target.body for target in targets],
        resources=[subject.body for subject in subjects if subject.request is None],
        mocks=Mocks(images=context.images, roles=user.roles),
        connected=not values.names_a_variable(),
        outside=registry_facts(arguments, cleanup, bodies) if arguments.registry else None,
    )
    payloads = [read_payload(path, path) for path in arguments.json]
    if payloads and not any(policy.triggers.payload for policy in loaded.policies):
        warn("no policy has spec.evaluation.mode: JSON, so none applies to a --json payload")
    inputs = Inputs(loaded, subjects + payloads, world, values, user, faults)
    _warn_of_unread_flags(inputs, arguments)
    return inputs


def _exceptions_among(
    policies: list[Document], given: list[Document], arguments: argparse.Namespace
) -> list[Document]:
    exceptions = [each for each in given if is_exception(each) and not is_stub(each)]
    if arguments.exception and not exceptions:
        warn(f"there is no PolicyException in {', '.join(arguments.exception)}")
    for document in given if exceptions else ():
        if not is_exception(document) or is_stub(document):
            warn(f"{document.origin()}: is no PolicyException with a spec (passed over)")
    used = {(each.file, each.line) for each in exceptions}
    for document in (each for each in policies if is_exception(each) and (each.file, each.line) not in used):
        if arguments.exceptions_within_policies:
            exceptions.append(document)
        else:
            warn(f"{document.origin()}: is not used; add --exceptions-within-policies")
    return exceptions


def _account_for_sources(sources: dict[str, Path], files: PolicyFiles, has_other_news: bool) -> None:
    """Sources with no policy are a mistake, unless they are what a chart gives when it renders nothing."""
    judging = [each for each in files.documents if is_policy(each) and not is_exception(each)]
    if not (judging or files.passed_over or has_other_news):
        problem = f"there is no policy in {', '.join(sources) or 'the cluster'}"
        if files.documents or not sources or any(map(_is_no_charts_output, sources.values())):
            raise InputError(problem)
        warn(f"{problem}, so nothing was judged")
    by_file: dict[str, list[Document]] = {}
    for document in files.documents:
        by_file.setdefault(document.file, []).append(document)
    for source, path in sources.items():
        held = [each for file in find_files([path]) for each in by_file.get(str(file), ()) if each.kind]
        if held and not any(configures_policies(each) or each.kind == _DEFINITION for each in held):
            warn(f"{source} holds no policy, so its objects only answer lookups; to judge them, use -r")


def _is_no_charts_output(path: Path) -> bool:
    """Helm prints a line break at least, whereas an export that failed leaves no byte."""
    return path.is_dir() or (path.is_file() and not path.stat().st_size)


def _warn_of_unread_flags(inputs: Inputs, arguments: argparse.Namespace) -> None:
    """Whether these flags have an effect depends on the files."""
    settings = {setting.partition("=")[0].strip() for setting in arguments.set}
    if not any(dialect_of(policy.ref) == "classic" for policy in inputs.loaded.policies):
        for name in sorted(settings - {"request.operation"}):
            warn(f"--set {name} has no effect, since only classic policies read such values")
    has_plain_objects = any(each.request is None and not each.is_payload for each in inputs.subjects)
    has_requests = bool(inputs.subjects) or "--uid" in arguments.typed
    if has_requests and not (has_plain_objects or getattr(arguments, "cluster", False)):
        unread = {"--userinfo"} if arguments.target_resource else {"--userinfo", "--namespace"}
        unread &= arguments.typed
        for flag in sorted(unread | {f"--set {name}" for name in settings & {"request.operation"}}):
            warn(f"{flag} has no effect on an AdmissionReview or a payload, which is judged as it is")


def _split(text: str) -> list[str]:
    return [text] if os.path.exists(text) else [part for part in text.split(",") if part]


def _values(arguments: argparse.Namespace) -> Values:
    values = read_values_file(arguments.values_file) if arguments.values_file else Values()
    settings: dict[str, str] = {}
    for setting in arguments.set:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (equals and name.strip(".")):
            raise UsageError(f'--set takes NAME=VALUE, not "{setting}"')
        if name == "request.operation" and value not in OPERATIONS:
            raise UsageError(f'request.operation is one of {", ".join(OPERATIONS)}, not "{value}"')
        if settings.setdefault(name, value) != value:
            raise UsageError(f"--set gives {name} two values; keep one")
    return replace(
        values,
        everywhere=values.everywhere | settings,
        by_resource={key: each | settings for key, each in values.by_resource.items()},
    )
