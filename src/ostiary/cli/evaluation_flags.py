"""The flags that say what `apply` and `explain` evaluate, and the loading of what they name."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from ostiary.cli.flags import UsageError
from ostiary.cli.image_flags import add_image_flags
from ostiary.cli.outside import registry_facts
from ostiary.facts.catalog import Catalog
from ostiary.facts.files import Mocks
from ostiary.model.document import Document
from ostiary.model.errors import InputError
from ostiary.model.files import read_documents
from ostiary.model.request import OPERATIONS
from ostiary.tools.evaluator import Evaluator
from ostiary.tools.inputs.policies import Loaded, is_exception, load_policies
from ostiary.tools.inputs.remote import Git, local_path
from ostiary.tools.inputs.resources import Subject, read_objects, read_payload, subjects_of
from ostiary.tools.inputs.side_files import Surroundings, User, read_context, read_user
from ostiary.tools.inputs.values import Values, read_values_file
from ostiary.tools.stand_ins import World
from ostiary.tools.terminal import warn


class Inputs(Struct, frozen=True):
    loaded: Loaded
    subjects: list[Subject]
    world: World
    values: Values
    user: User

    def evaluator(self) -> Evaluator:
        return Evaluator(
            self.loaded.policies, self.loaded.exceptions, self.world, self.values, self.user.info
        )


def add_evaluation_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="POLICY", help="a file, a folder, a URL, or - for stdin")
    group = parser.add_argument_group(
        "input", "A flag that takes paths may be repeated, or list them with commas."
    )

    def several(*names: str, help: str, metavar: str = "PATH") -> None:
        group.add_argument(*names, action="extend", type=_split, default=[], metavar=metavar, help=help)

    several("-r", "--resource", "--resources", help="objects or AdmissionReviews: a file, a folder, or -")
    several("--json", help="a payload for policies in JSON mode")
    several("--target-resource", "--target-resources", help="objects for mutate-existing rules to change")
    several("--parameter-resource", help="parameters of native policies")
    several("--crd-paths", help="CustomResourceDefinitions, for plurals and scopes")
    several("-e", "--exception", "--exceptions", help="PolicyExceptions")
    several("-s", "--set", metavar="NAME=VALUE", help="a variable's value")
    add = group.add_argument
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
    add("--remove-color", action="store_true", help="print no colour")
    add("-v", "--v", type=int, metavar="LEVEL", help="Kyverno's log level; has no effect")


def load_inputs(
    arguments: argparse.Namespace, cleanup: ExitStack, more_policies: Sequence[Document] = ()
) -> Inputs:
    if [*arguments.paths, *arguments.resource, *arguments.json].count("-") > 1:
        raise UsageError("only one of the policies and the resources can come from standard input")
    git = Git(arguments.git_branch, arguments.username, arguments.password)

    def objects(paths: list[str]) -> list[Document]:
        return read_objects((local_path(path, git, cleanup) for path in paths), warn)

    values = _values(arguments)
    policies = read_documents(local_path(path, git, cleanup) for path in arguments.paths)
    resources = objects(arguments.resource)
    exceptions = list(filter(is_exception, objects(arguments.exception)))
    if arguments.exception and not exceptions:
        warn(f"there is no PolicyException in {', '.join(arguments.exception)}")
    for document in filter(is_exception, policies):
        if arguments.exceptions_within_policies:
            exceptions.append(document)
        else:
            warn(f"{document.origin()}: is not used; add --exceptions-within-policies")
    if arguments.exceptions_within_resources:
        exceptions += filter(is_exception, resources)
        resources = [document for document in resources if not is_exception(document)]
    loaded = load_policies(
        [*(each for each in policies if not is_exception(each)), *more_policies, *exceptions], warn
    )
    if not loaded.policies:
        raise InputError(f"there is no policy in {', '.join(arguments.paths) or 'the cluster'}")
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
    return Inputs(loaded, subjects + payloads, world, values, user)


def _split(text: str) -> list[str]:
    return [part for part in text.split(",") if part]


def _values(arguments: argparse.Namespace) -> Values:
    values = read_values_file(arguments.values_file) if arguments.values_file else Values()
    settings = {}
    for setting in arguments.set:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (equals and name.strip(".")):
            raise UsageError(f'--set takes NAME=VALUE, not "{setting}"')
        if name == "request.operation" and value not in OPERATIONS:
            raise UsageError(f'request.operation is one of {", ".join(OPERATIONS)}, not "{value}"')
        settings[name] = value
    return replace(
        values,
        everywhere=values.everywhere | settings,
        by_resource={key: each | settings for key, each in values.by_resource.items()},
    )
