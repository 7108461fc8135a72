"""The leader's flags, kept in an annotation so that a command can work out the same webhooks."""

import msgspec
from msgspec import Struct

from ostiary.cluster.installation import PREFIX, Installation
from ostiary.cluster.policy_watch import PolicySource
from ostiary.model.values import JsonObject, dig

_ANNOTATION = f"{PREFIX}registered-with"
# It rises when a release cannot serve the webhooks that another works out.
_FORMAT = 1


class LeaderFlags(Struct, frozen=True, tag_field="format", tag=_FORMAT):
    installation: Installation
    source: PolicySource
    files: bool  # whether policy files are served beside the cluster's policies

    def annotation(self) -> dict[str, str]:
        return {_ANNOTATION: msgspec.json.encode(self).decode()}


def read_leader_flags(configuration: JsonObject) -> LeaderFlags | None:
    """None if the last leader was of a release that stores none, or another format."""
    text = dig(configuration, "metadata", "annotations", _ANNOTATION) or ""
    try:
        return msgspec.json.decode(text, type=LeaderFlags)
    except msgspec.DecodeError:
        return None
