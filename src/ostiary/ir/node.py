"""The base of every node that can stand in a union."""

from msgspec import Struct


class Node(Struct, frozen=True, tag=True):
    """Plain data, tagged with its class's name so that it can be decoded again."""
