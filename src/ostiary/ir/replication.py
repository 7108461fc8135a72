"""What a cluster's Config and SyncSets decide: which objects are replicated, and which namespaces are exempt."""

from ostiary.ir.node import Node

CONFIG_GROUP, SYNC_SET_GROUP = "config.gatekeeper.sh", "syncset.gatekeeper.sh"
PROVIDER_GROUP = "externaldata.gatekeeper.sh"
SETTING_GROUPS = (CONFIG_GROUP, SYNC_SET_GROUP, PROVIDER_GROUP)  # Rules look their objects up as they run.
CONFIG_PLACE = ("gatekeeper-system", "config")  # No other Config counts.


class SyncedObjects(Node, frozen=True):
    """Rego's `data`, with the replicated objects that these paths can reach. In a path, None is any key."""

    paths: frozenset[tuple[str | None, ...]]


class NotExcluded(Node, frozen=True):
    """True unless the Config exempts the request's namespace from a process."""

    at_admission: str
    otherwise: str  # the process of a scan or a command
