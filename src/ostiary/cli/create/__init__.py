"""`ostiary create`: writes the files that go with policies, from the flags of `kyverno create`."""

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.subcommands import add_subcommands

SUBCOMMANDS = {
    "test": "write a test suite",
    "values": "write a Values file",
    "user-info": "write a UserInfo file",
    "exception": "write an exception to classic policies",
    "cluster-role": "write a ClusterRole that adds to Ostiary's rights",
}
EXAMPLES = """examples:
  ostiary create test -p policy.yaml -r pod.yaml --pass require-team,team,web,shop,Pod
  ostiary create user-info -u dev@example.com -g developers -o user.yaml

`ostiary new` writes a whole policy with its test, or tests for a policy that exists.
"""
_REFUSED = {"metrics-config": "Ostiary reads no metrics ConfigMap; drop series in Prometheus, by relabelling"}


def configure(parser: FlagParser) -> None:
    add_subcommands(parser, SUBCOMMANDS, _REFUSED)
