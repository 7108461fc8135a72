"""Whether a rule can give another result on the same input, because it reads the clock or draws on chance."""

from collections.abc import Iterator

from ostiary.analysis.calls import calls
from ostiary.analysis.unseen_text import builds_queries, expands_templates
from ostiary.analysis.walk import Tree
from ostiary.model.errors import Origin

CLOCK_FUNCTIONS = frozenset(
    (
        *("time.now", "time_now", "time_now_utc", "time_since", "time.now_ns", "io.jwt.decode_verify"),
        *(
            "crypto.x509.parse_and_verify_certificates",
            "crypto.x509.parse_and_verify_certificates_with_options",
        ),
    )
)
CHANCE_FUNCTIONS = frozenset(("random",))


def clock_reads(root: Tree) -> Iterator[Origin]:
    return (origin for name, origin in calls(root) if name in CLOCK_FUNCTIONS)


def chance_draws(root: Tree) -> Iterator[Origin]:
    return (origin for name, origin in calls(root) if name in CHANCE_FUNCTIONS)


def may_vary(root: Tree) -> bool:
    """Tell whether the clock or chance may have a say."""
    functions = CLOCK_FUNCTIONS | CHANCE_FUNCTIONS
    return (
        any(name in functions for name, _ in calls(root)) or builds_queries(root) or expands_templates(root)
    )
