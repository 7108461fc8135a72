"""The flags that say what `apply` and `explain` evaluate."""

import argparse
import os
from itertools import chain

from ostiary.cli.flags.artifacts import add_artifact_flags, artifact_settings
from ostiary.cli.flags.git import need_git_url
from ostiary.cli.flags.images import add_image_flags, image_settings, names_an_artifact
from ostiary.cli.flags.parser import FlagParser
from ostiary.dialects.command_line import conventions_of
from ostiary.model.errors import UsageError
from ostiary.model.request import OPERATIONS
from ostiary.tools.inputs.remote import Git
from ostiary.tools.offline.loading import InputPaths, Inputs
from ostiary.tools.terminal import warn


def add_evaluation_flags(parser: FlagParser) -> None:
    parser.add("paths", nargs="*", metavar="POLICY", help="a file, a folder, a URL, or - for stdin")
    add = parser.group(
        "input", "A flag that takes paths may be repeated, or list them with commas or spaces."
    )

    def several(*names: str, help: str, metavar: str = "PATH") -> None:
        add(*names, action="extend", type=_split, default=[], metavar=metavar, help=help)

    several("-r", "--resource", "--resources", help="objects or AdmissionReviews: a file, a folder, or -")
    several("--json", help="a payload for policies in JSON mode, and those of json.kyverno.io")
    add(
        "--pre-process",
        action="append",
        default=[],
        metavar="JMESPATH",
        help="picks the payloads out of each --json file; a list gives one for each item",
    )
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
    add_artifact_flags(parser)
    add("-b", "--git-branch", default="", metavar="BRANCH", help="the branch of a git URL")
    add("--username", default="", help="for a git URL")
    add("--password", default="", help="for a git URL; OSTIARY_PASSWORD keeps it out of the process list")
    need_git_url(parser, "--git-branch", "--username", "--password")
    add("--remove-color", action="store_true", help="print no colour")
    add("-v", "--v", type=int, metavar="LEVEL", help="Kyverno's log level; has no effect")


def input_paths(arguments: argparse.Namespace) -> InputPaths:
    others = (
        arguments.exception,
        arguments.target_resource,
        arguments.parameter_resource,
        arguments.crd_paths,
    )
    side_files = [arguments.values_file, arguments.userinfo, arguments.context_file]
    if list(chain(arguments.paths, arguments.resource, arguments.json, *others, side_files)).count("-") > 1:
        raise UsageError("only one of the policies and the resources can come from standard input")
    return InputPaths(
        policies=arguments.paths,
        resources=arguments.resource,
        payloads=arguments.json,
        payload_queries=arguments.pre_process,
        exceptions=arguments.exception,
        targets=arguments.target_resource,
        parameters=arguments.parameter_resource,
        definitions=arguments.crd_paths,
        values_file=arguments.values_file,
        user_file=arguments.userinfo,
        context_file=arguments.context_file,
        settings=_settings(arguments.set),
        exceptions_within_resources=arguments.exceptions_within_resources,
        exceptions_within_policies=arguments.exceptions_within_policies,
        namespace=arguments.namespace,
        git=Git(arguments.git_branch, arguments.username, arguments.password),
        registries=image_settings(arguments) if arguments.registry else None,
        artifacts=artifact_settings(arguments) if names_an_artifact(arguments) else None,
        stop_at_a_fault=not getattr(arguments, "continue_on_error", True),
    )


def warn_of_unread_flags(inputs: Inputs, arguments: argparse.Namespace) -> None:
    """Whether these flags have an effect depends on the files."""
    settings = set(_settings(arguments.set))
    if not any(conventions_of(policy.ref).reads_values for policy in inputs.loaded.policies):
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


def _settings(typed: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for setting in typed:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (equals and name.strip(".")):
            raise UsageError(f'--set takes NAME=VALUE, not "{setting}"')
        if name == "request.operation" and value not in OPERATIONS:
            raise UsageError(f'request.operation is one of {", ".join(OPERATIONS)}, not "{value}"')
        if settings.setdefault(name, value) != value:
            raise UsageError(f"--set gives {name} two values; keep one")
    return settings
