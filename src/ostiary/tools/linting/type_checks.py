"""Gives the type checker's findings as problems, each at its own line."""

from collections.abc import Iterator

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import check_types
from ostiary.dialects.units import Unit
from ostiary.ir.policy import Policy
from ostiary.tools.linting.problems import Problem


def check_against_schemas(policy: Policy, unit: Unit, schemas: Schemas) -> Iterator[Problem]:
    """A finding within a pattern or a patch has its own path, but only the line of the whole."""
    own = unit.document.origin()
    for finding in check_types(policy, schemas):
        origin = finding.origin
        if (origin.file, origin.subject) == (own.file, own.subject):
            origin = unit.document.origin(origin.path)
        yield Problem(finding.check, "error" if finding.certain else "warning", finding.message, origin)
