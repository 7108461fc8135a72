"""What a rule needs from beyond the request: from the cluster, a registry or a service."""

from collections.abc import Iterator

from ostiary.analysis.calls import called_name, calls
from ostiary.analysis.chance import CHANCE_FUNCTIONS, CLOCK_FUNCTIONS
from ostiary.analysis.reads import paths_read
from ostiary.analysis.walk import Tree, walk
from ostiary.ir.context import EntryLookup
from ostiary.ir.edits.assignments import ProviderValue
from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.generation import Clone, CloneList
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.image_requirements import ImagesMeet, PinDigests
from ostiary.ir.inputs import NamespaceOrName, Params, RegoInput
from ostiary.ir.match import NamespaceLabels, Roles
from ostiary.ir.named_objects import NamedObjects
from ostiary.ir.replication import NotExcluded, SyncedObjects
from ostiary.ir.signed_manifests import MatchesSigned
from ostiary.ir.targets import StoredObjects
from ostiary.ir.validations import Violations
from ostiary.lang.cel import tree as cel
from ostiary.lang.cel.declarations import combined
from ostiary.model.errors import Origin

_NODES_THAT_LOOK_UP = (
    EntryLookup
    | Params
    | NamespaceOrName
    | SyncedObjects
    | NotExcluded
    | NamedObjects
    | StoredObjects
    | Clone
    | CloneList
    | ImagesMeet
    | MatchesSigned
    | PinDigests
    | PinCovered
    | NamespaceLabels
    | Roles
    | ProviderValue
)
_REGO_LOOKUPS = ("external_data", "http.send")
_LOOKED_UP_PATHS = (("namespaceObject",), ("request", "roles"), ("request", "clusterRoles"))


def lookups(root: Tree) -> Iterator[tuple[str, Origin]]:
    """Yield the name of each node's class, function or value that makes a lookup, with its origin."""
    for node, origin in walk(root):
        if isinstance(node, _NODES_THAT_LOOK_UP) or (isinstance(node, RegoInput) and node.with_namespace):
            yield type(node).__name__, origin
        if isinstance(node, Violations) and any(
            name in text for name in _REGO_LOOKUPS for text in node.modules
        ):
            yield from ((name, origin) for name, _ in calls(node) if name in _REGO_LOOKUPS)
        if isinstance(node, Cel):
            yield from ((name, origin) for name in _calls_that_look_up(node))
        if isinstance(node, Cel | JmesPath):
            reads = paths_read(node)
            for path in _LOOKED_UP_PATHS:
                if any(read[: len(path)] == path for read in reads):
                    yield ".".join(path), origin


def _calls_that_look_up(expression: Cel) -> Iterator[str]:
    """Go by what the libraries declare, so that a new function needs no code here."""
    library = combined(expression.environment.libraries)
    for call in (node for node in cel.walk(expression.tree) if isinstance(node, cel.Call)):
        name = called_name(call)
        overloads = library.functions.get(name) or library.methods.get(call.name) or []
        if name not in CLOCK_FUNCTIONS | CHANCE_FUNCTIONS and not all(each.pure for each in overloads):
            yield name
