"""Values that are derived from the request. Offline, one that the user supplies under `name` comes first."""

from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct

from ostiary.ir.expressions import JmesPath
from ostiary.ir.node import Node
from ostiary.model.errors import Origin


class Extractor(Struct, frozen=True):
    """`path` leads to objects, with `*` for every item; each has its image at `value`, and goes by `key`."""

    group: str
    path: tuple[str, ...]
    value: str = "image"
    key: str = "name"
    search: JmesPath | None = None  # gives the image, from the text that is there
    origin: Origin = Origin()


# By kind. A kind that is not here has the images of its Pod's containers, if it has a Pod.
Extractors: TypeAlias = dict[str, tuple[Extractor, ...]]


class ObjectImages(Node, frozen=True):
    """The parts of the object's images, by group and key."""

    name: ClassVar[str] = "images"
    extractors: Extractors


class ServiceAccountPart(Node, frozen=True):
    """A part of the user's name, or nothing if the user is no service account."""

    name: Literal["serviceAccountNamespace", "serviceAccountName"]
