"""`ostiary create user-info`: writes a UserInfo file."""

import argparse

from ostiary.cli.create.common import add_list, add_output, emit, given
from ostiary.cli.flags.parser import FlagParser
from ostiary.tools.inputs.side_files import GROUP

EXAMPLES = """examples:
  ostiary create user-info -u dev@example.com -g developers -c view -o user.yaml
  ostiary apply policies/ -r pod.yaml --userinfo user.yaml
"""


def configure(parser: FlagParser) -> None:
    parser.add("-u", "--username", default="", metavar="NAME", help="who makes the request")
    add_list(parser, "-g", "--group", metavar="NAME", help="a group of the user's")
    add_list(parser, "-r", "--role", metavar="NAMESPACE:NAME", help="a Role that the user is bound to")
    add_list(parser, "-c", "--cluster-role", metavar="NAME", help="a ClusterRole that the user is bound to")
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    user = given(username=arguments.username, groups=arguments.group)
    fields = given(userInfo=user, roles=arguments.role, clusterRoles=arguments.cluster_role)
    return emit({"apiVersion": f"{GROUP}/v1alpha1", "kind": "UserInfo", **fields}, arguments.output)
