"""`ostiary create cluster-role`: writes a ClusterRole that adds to Ostiary's rights."""

import argparse

from ostiary.cli.create.common import add_list, add_output, emit
from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.fields import suggest
from ostiary.model.errors import UsageError

EXAMPLES = """examples:
  ostiary create cluster-role databases -g db.example.com --resources databases --verbs all
  ostiary create cluster-role old-jobs -g batch --resources jobs --verbs list,watch,delete --controllers cleanup

The role has Kyverno's labels, which the chart's roles aggregate, so it serves either engine.
"""
# Ostiary's components go by the names of the controllers that they stand for, too.
_CONTROLLERS = {
    "gateway": "admission-controller",
    "controller": "background-controller",
    "cleanup": "cleanup-controller",
    **{
        f"{name}-controller": f"{name}-controller"
        for name in ("admission", "background", "reports", "cleanup")
    },
}
_ALL_VERBS = ["create", "get", "update", "delete", "list", "watch"]


def configure(parser: FlagParser) -> None:
    parser.add("name", metavar="NAME", help="the role is named kyverno-NAME-permission")
    parser.add(
        "-g", "--api-groups", required=True, metavar="GROUP", help="the API group; '' for the core one"
    )
    add_list(parser, "--resources", metavar="PLURAL", help="such as deployments", required=True)
    add_list(parser, "--verbs", metavar="VERB", help=f"or all, for {', '.join(_ALL_VERBS)}", required=True)
    add_list(parser, "--controllers", metavar="NAME", help="gateway, controller (the default) or cleanup")
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    labels = {}
    for name in arguments.controllers or ["controller"]:
        if name not in _CONTROLLERS:
            hint = suggest(name, _CONTROLLERS) or f"; use one of {', '.join(_CONTROLLERS)}"
            raise UsageError(f'there is no controller "{name}"{hint}')
        labels[f"rbac.kyverno.io/aggregate-to-{_CONTROLLERS[name]}"] = "true"
    verbs = dict.fromkeys(
        verb for each in arguments.verbs for verb in (_ALL_VERBS if each == "all" else [each])
    )
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": f"kyverno-{arguments.name}-permission", "labels": labels},
        "rules": [
            {
                "apiGroups": arguments.api_groups.split(","),
                "resources": arguments.resources,
                "verbs": list(verbs),
            }
        ],
    }
    return emit(role, arguments.output)
