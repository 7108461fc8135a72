"""What `compare` and `take-over` both do: install a shadow, and compare."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ostiary.cli.flags.cluster import add_allow_http_flag
from ostiary.cli.flags.images import add_image_flags, image_settings
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.steps import add_engine_flags, add_step_flags, helm_release, step_runner
from ostiary.cli.flags.values import at_least
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject
from ostiary.tools.adopting.comparing.comparison import compare_engines
from ostiary.tools.adopting.concerns import Concern, Gravity, listing, unaccepted
from ostiary.tools.adopting.deployments import account_of
from ostiary.tools.adopting.looking.survey import EngineSurvey, survey
from ostiary.tools.adopting.switching.switch import EngineSwitch
from ostiary.tools.adopting.switching.take_over import shadow_steps
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.installed.gateway import find_gateway
from ostiary.tools.planning.run import read_manifests

_CHART_IN_A_CHECKOUT = "manifests/chart"


class ShadowTrial(Struct, frozen=True):
    cluster: LiveCluster
    switch: EngineSwitch
    found: EngineSurvey
    standing: list[Concern] | None  # those in the way of a take-over; None if there is no shadow yet


def add_trial_flags(parser: FlagParser) -> None:
    add_engine_flags(parser)
    add_step_flags(parser)
    parser.add(
        "--accept",
        action="append",
        default=[],
        metavar="ID",
        help="acknowledge a finding, such as verdict:ClusterPolicy/quota; repeatable, and * is a wildcard",
    )
    add = parser.group("the release", "Values that it already has are kept.")
    add(
        "--chart",
        default="",
        help=f"a folder, an archive or an oci:// address (default: {_CHART_IN_A_CHECKOUT})",
    )
    add(
        "-f",
        "--values",
        action="append",
        default=[],
        metavar="FILE",
        help="your own chart values; repeatable",
    )
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="as for Helm; repeatable")
    parser.no_effect("--chart", "--values", "--set", reason="with --gitops", when=lambda given: given.gitops)
    add = parser.group(
        "the comparison", "Ostiary's engine runs here, with the gateway's settings and rights."
    )
    add(
        "-r",
        "--resource",
        action="append",
        default=[],
        metavar="PATH",
        help="more manifests to dry-run; repeatable",
    )
    add(
        "--samples",
        type=at_least(0),
        default=50,
        metavar="N",
        help="stored objects to dry-run, by kind and verdict",
    )
    add_allow_http_flag(add)
    add("--registry", action="store_true", help="ask image registries")
    add_image_flags(parser, lasting=False)


def run_trial(arguments: argparse.Namespace, cleanup: ExitStack) -> ShadowTrial:
    manifests = (
        [each.body for each in read_manifests(arguments.resource, "default")] if arguments.resource else []
    )
    cluster = LiveCluster(cleanup, arguments.kubeconfig, arguments.context)
    chart = arguments.chart or (
        _CHART_IN_A_CHECKOUT if Path(_CHART_IN_A_CHECKOUT, "Chart.yaml").exists() else ""
    )
    overrides = [
        *(f"--values={each}" for each in arguments.values),
        *(f"--set={each}" for each in arguments.set),
    ]
    helm = replace(helm_release(arguments), chart=chart, overrides=overrides)
    found = survey(cluster, helm.where, arguments.engine, gitops=bool(arguments.gitops))
    switch = EngineSwitch(cluster.client, helm, found.engine.name)
    print(found.headline())
    if found.release and not found.release.serves(found.engine):
        raise OstiaryError(
            f"the release {helm.where.name} leaves {switch.name}'s policies alone; "
            "give each engine a release of its own, with --name and --namespace"
        )
    if not cluster.wait(step_runner(arguments).run(shadow_steps(switch, found))):
        print(*listing(found.concerns, arguments.accept), sep="\n")
        return ShadowTrial(cluster, switch, found, None)
    if found.release is None or overrides:
        found = survey(cluster, helm.where, arguments.engine, gitops=bool(arguments.gitops))
    if found.engine.enforces:
        concerns = [*_differences(arguments, found, manifests), *found.concerns]
    elif found.release is None or found.release.is_shadow:
        text = f"{switch.name} does not enforce, so there is nothing to compare with"
        concerns = [Concern("uncompared:all", text), *found.concerns]
    else:  # Ostiary has taken over, so only what would block the way back still counts.
        concerns = [each for each in found.concerns if each.gravity is Gravity.BLOCKS]
    print(*listing(concerns, arguments.accept), sep="\n")
    return ShadowTrial(cluster, switch, found, unaccepted(concerns, arguments.accept))


def _differences(
    arguments: argparse.Namespace, found: EngineSurvey, manifests: list[JsonObject]
) -> list[Concern]:
    images = image_settings(arguments) if arguments.registry else None
    user = account_of(found.release.gateway) if found.release else ""
    with ExitStack() as cleanup:
        cluster = LiveCluster(
            cleanup, arguments.kubeconfig, arguments.context, images, arguments.allow_http, user
        )
        gateway = cluster.wait(find_gateway(cluster.client, arguments.name))
        comparison = compare_engines(cluster, found, gateway, manifests, arguments.samples)
    print(f"\n{comparison.summary}")
    return comparison.concerns
