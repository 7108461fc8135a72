"""`ostiary plan`: shows what a change of policies would break."""

import argparse
from contextlib import ExitStack

import msgspec

from ostiary.cli.flags.artifacts import add_artifact_flags, artifact_settings
from ostiary.cli.flags.cluster import add_allow_http_flag
from ostiary.cli.flags.exceptions import add_exception_namespace_flag
from ostiary.cli.flags.images import add_image_flags, image_settings, names_an_artifact
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.reading import add_reading_flags
from ostiary.dialects.units import configures_policies
from ostiary.documents.document import Document
from ostiary.model.errors import InputError, UsageError
from ostiary.tools.inputs.remote import Git, local_path
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.installed.gateway import find_gateway, no_gateway
from ostiary.tools.offline.outside import registry_facts
from ostiary.tools.planning.output import as_markdown, as_text
from ostiary.tools.planning.policy_sets import read_policies
from ostiary.tools.planning.report import PolicyPlan
from ostiary.tools.planning.run import PolicyChange, make_plan, read_manifests
from ostiary.tools.planning.writes import SOMEONE, user_named

EXAMPLES = """examples:
  ostiary plan policies/ --cluster                         as if they were applied to the cluster
  ostiary plan policies/ --from main/policies/ --cluster -o markdown
  ostiary plan policies/ --from main/policies/ -r manifests/
  ostiary plan policies/ --from main/policies/ --recording traffic/
  ostiary plan --cluster                                   which Audit policies are safe to enforce?

Exits with 1 on unusable input, or if a workload is or may be newly denied; see --fail-on.
"""
_GATES = ("never", "denied", "unsure", "any")


def configure(parser: FlagParser) -> None:
    add = parser.add
    add(
        "paths",
        nargs="*",
        metavar="POLICY",
        help="the new policies and exceptions: a file, a folder, a URL, or -",
    )
    add(
        "--from",
        dest="old",
        action="append",
        metavar="PATH",
        help="the old ones; what only these have is deleted (default: the cluster's, or none)",
    )
    add = parser.group("what to judge", "With only --cluster, that is the cluster's objects.")
    add("-c", "--cluster", action="store_true", help="use a cluster's policies, exceptions and settings")
    add("-r", "--resource", action="append", default=[], metavar="PATH", help="manifests; repeatable")
    add("--recording", action="append", default=[], metavar="DIR", help="what `serve --record` wrote")
    add("-n", "--namespace", default="", help="the only one to read; with -r, for objects that name none")
    add("--as", dest="user", default=SOMEONE, help="who writes the objects that no controller does")
    add("--as-group", action="append", default=[], metavar="GROUP", help="of that user; repeatable")
    parser.no_effect(
        *("--namespace", "--as", "--as-group"),
        reason="on a recording",
        when=lambda given: given.recording and not given.resource,
    )
    add = parser.group("cluster")
    add_reading_flags(add)
    add_allow_http_flag(add)
    add_exception_namespace_flag(add, default="where the cluster's gateway says, or else everywhere")
    parser.only_with("--cluster", "--kubeconfig", "--context", "--installation", "--allow-http")
    add("--registry", action="store_true", help="ask image registries")
    add_image_flags(parser, lasting=False)
    add_artifact_flags(parser)
    add = parser.group("output")
    add("-o", "--output-format", choices=("text", "json", "markdown"), default="text")
    add(
        "--fail-on",
        choices=_GATES,
        default="unsure",
        help="exit with 1 if a workload is newly denied; also if one may be; or also if one is allowed or changed",
    )


def run(arguments: argparse.Namespace) -> int:
    _check_call(arguments)
    change = PolicyChange(
        old=None if arguments.old is None else _read(arguments.old, arguments),
        new=_read(arguments.paths, arguments),
        manifests=read_manifests(arguments.resource, arguments.namespace) if arguments.resource else None,
        recordings=arguments.recording,
        namespace=arguments.namespace,
        user=user_named(arguments.user, arguments.as_group),
    )
    if arguments.paths and not arguments.old and not any(map(configures_policies, change.new)):
        raise InputError(f"there is no policy or exception in {', '.join(arguments.paths)}")
    plan = _plan(change, arguments)
    if arguments.output_format == "json":
        print(msgspec.json.format(msgspec.json.encode(plan).decode()))
    else:
        for text in [as_markdown(plan)] if arguments.output_format == "markdown" else as_text(plan):
            print(text)
    findings = (plan.denied, plan.unsure or plan.unread, plan.allowed or plan.changed)
    return int(any(findings[: _GATES.index(arguments.fail_on)]))


def _read(sources: list[str], arguments: argparse.Namespace) -> list[Document]:
    artifacts = artifact_settings(arguments) if names_an_artifact(arguments) else None
    with ExitStack() as cleanup:
        return read_policies([str(local_path(each, Git(), cleanup, artifacts)) for each in sources])


def _check_call(arguments: argparse.Namespace) -> None:
    if not (arguments.cluster or arguments.resource or arguments.recording):
        raise UsageError("say what to judge: --cluster, manifests with -r, or a --recording")
    if not arguments.paths and (arguments.old or not arguments.cluster):
        raise UsageError("name the new policies; to delete them all, name an empty folder")
    if arguments.recording and not (arguments.old or arguments.cluster):
        raise UsageError("give the old policies with --from or --cluster, or use `ostiary replay`")
    if [*arguments.paths, *(arguments.old or ()), *arguments.resource].count("-") > 1:
        raise UsageError("only one input can come from standard input")


def _plan(change: PolicyChange, arguments: argparse.Namespace) -> PolicyPlan:
    images, namespaces = (
        image_settings(arguments) if arguments.registry else None,
        arguments.exception_namespace,
    )
    with ExitStack() as cleanup:
        if not arguments.cluster:
            registries = registry_facts(images, cleanup) if images else None
            return make_plan(change, None, no_gateway(namespaces), registries)
        cluster = LiveCluster(cleanup, arguments.kubeconfig, arguments.context, images, arguments.allow_http)
        gateway = cluster.wait(find_gateway(cluster.client, arguments.installation, namespaces))
        return make_plan(change, cluster, gateway)
