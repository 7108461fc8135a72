"""`ostiary doctor`: check an installation."""

import argparse
import asyncio
import json
from collections import Counter

from ostiary.cli.flags.cluster import add_cluster_flags
from ostiary.cli.flags.parser import FlagParser

EXAMPLES = """It changes nothing. Exit 1 means that a check failed.

examples:
  ostiary doctor
  ostiary doctor --context production --namespace policy-system --output-format json"""


def configure(parser: FlagParser) -> None:
    add_cluster_flags(parser.add)
    parser.add("--context", help="of the kubeconfig (default: its current one)")
    parser.add("--user", default="", help="who the gateway runs as (default: its Deployment's account)")
    parser.add("--output-format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    rows = asyncio.run(_examine(arguments))
    counts = Counter(row["level"] for row in rows)
    if arguments.output_format == "json":
        print(json.dumps(rows, indent=2))
    else:
        for row in rows:
            lines = row["text"].splitlines() + ([f"fix: {row['remedy']}"] if row["remedy"] else [])
            print(f"{row['level']:<5} {row['check']:<13} " + f"\n{'':20}".join(lines))
        print(f"\nok: {counts['ok']}, warn: {counts['warn']}, fail: {counts['fail']}")
    return int(counts["fail"] > 0)


async def _examine(arguments: argparse.Namespace) -> list[dict[str, str]]:
    from ostiary.cluster.installation import Installation
    from ostiary.kube.client import Client
    from ostiary.tools.doctor.examination import examine
    from ostiary.tools.doctor.finding import Patient

    async with Client(arguments.kubeconfig, arguments.context) as client:
        patient = Patient(
            client, Installation(arguments.namespace, arguments.name), arguments.user, arguments.context
        )
        return [
            {"check": check, "level": finding.level.value, "text": finding.text, "remedy": finding.remedy}
            async for check, finding in examine(patient)
        ]
