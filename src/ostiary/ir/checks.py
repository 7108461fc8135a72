"""The ways to judge an object."""

from typing import TypeAlias

from ostiary.ir.assertions import Asserts
from ostiary.ir.image_ledger import LedgerCheck
from ostiary.ir.image_requirements import ImagesMeet
from ostiary.ir.judgements import Judgement, PodSecurity
from ostiary.ir.node import Node
from ostiary.ir.signed_manifests import MatchesSigned
from ostiary.ir.validations import Holds, Violations


class Unusable(Node, frozen=True):
    """Stands in for what does not compile, and always gives an error."""

    problem: str


Check: TypeAlias = (
    Unusable
    | Holds
    | Violations
    | Judgement
    | Asserts
    | PodSecurity
    | ImagesMeet
    | MatchesSigned
    | LedgerCheck
)
