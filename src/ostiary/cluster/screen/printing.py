"""Prints a policy's part of the screen. A worker runs this, or `doctor`; never the front."""

import msgspec

from ostiary.analysis.scanning import is_honoured_alike, is_scanned_alike
from ostiary.backends.cel.screen.rules import screen_policy
from ostiary.cluster.screen.printed import PrintedRule, PrintedUnit
from ostiary.ir.policy import Policy, PolicyException


def print_unit(product: Policy | PolicyException | None) -> PrintedUnit:
    if product is None:
        return PrintedUnit()
    if isinstance(product, PolicyException):
        return PrintedUnit((), product.exempted, product.match, is_honoured_alike(product))
    return PrintedUnit(
        tuple(
            PrintedRule(screen, len(msgspec.json.encode(screen)), is_scanned_alike(product, rule))
            for rule, screen in zip(product.rules, screen_policy(product), strict=True)
        )
    )
