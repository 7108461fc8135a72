"""How a rule gets from a workload to the object that it would generate, which the rule then judges."""

from msgspec import Struct

from ostiary.ir.checks import Unusable
from ostiary.ir.edits.assignments import SetAt
from ostiary.ir.match import Match
from ostiary.ir.node import Node


class GeneratedMutation(Struct, frozen=True):
    """A mutator, as it applies to generated objects."""

    name: str
    match: Match
    edit: SetAt | Unusable


class ExpansionStep(Struct, frozen=True):
    """Makes an object of one kind from the template that another holds, and then mutates it."""

    name: str
    source: tuple[str, ...]
    api_version: str
    kind: str
    mutations: tuple[GeneratedMutation, ...]
    digest: str  # equal for steps that do the same, so that rules can share their work


class Expansion(Node, frozen=True):
    """Each step expands the last one's object. `match` must hold of the final one."""

    steps: tuple[ExpansionStep, ...]
    match: Match
