"""`ostiary create exception`: writes an exception to classic policies."""

import argparse

from ostiary.cli.create.common import add_output, emit, given, pairs
from ostiary.cli.flags.parser import FlagParser
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.model.errors import UsageError
from ostiary.model.values import JsonObject
from ostiary.tools.terminal import warn

EXAMPLES = """examples:
  ostiary create exception old-shop --namespace ostiary --policy-rules require-team,labelled \\
    --any 'kind=Pod,namespace=shop,name=old-*'

A FILTER lists kind=, name=, namespace= and operation=, each as often as needed. An exception counts only in the
namespaces that the installation names. `ostiary exception` writes one for a single workload, which expires.
"""
_FILTER_KEYS = ("kind", "name", "namespace", "operation")


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("name", metavar="NAME", help="the exception's name")
    add("--namespace", default="", help="its own namespace")
    add(
        "--policy-rules",
        action="append",
        type=_exempted,
        required=True,
        metavar="POLICY,RULE...",
        help="the rules to lift",
    )
    add("--any", action="append", type=_filter, metavar="FILTER", help="for requests that fit one of these")
    add("--all", action="append", type=_filter, metavar="FILTER", help="for requests that fit all of these")
    add("-b", "--background", action="store_true", default=True, help="count in the scan too (default: true)")
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.any) == bool(arguments.all):
        raise UsageError("say which requests it is for, with either --any or --all")
    exception = {
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": given(name=arguments.name, namespace=arguments.namespace),
        "spec": {
            "background": arguments.background,
            "match": given(any=arguments.any, all=arguments.all),
            "exceptions": arguments.policy_rules,
        },
    }
    for warning in compile_documents([Document(exception)]).warnings:
        warn(warning)
    return emit(exception, arguments.output)


def _exempted(text: str) -> JsonObject:
    policy, *rules = text.split(",")
    if not (policy and rules and all(rules)):
        raise argparse.ArgumentTypeError(f'"{text}" is not POLICY,RULE; the rule * is all of them')
    return {"policyName": policy, "ruleNames": rules}


def _filter(text: str) -> JsonObject:
    resources: dict[str, list[str]] = {}
    for key, value in pairs(text.split(",")):
        if key not in _FILTER_KEYS or not value:
            raise argparse.ArgumentTypeError(
                f'"{key}={value}" gives no {", ".join(_FILTER_KEYS[:-1])} or operation'
            )
        resources.setdefault(f"{key}s", []).append(value)
    return {"resources": resources}
