"""The edits that CEL expressions compute."""

from typing import TypeAlias

from ostiary.ir.bindings import Binding
from ostiary.ir.expressions import Cel
from ostiary.ir.node import Node


class ComputedPatch(Node, frozen=True):
    """Applies a list of JSON Patch operations as the API server does."""

    operations: Cel


class ApplyConfiguration(Node, frozen=True):
    """Merges a partial object in, by the list and map types of server-side apply."""

    configuration: Cel
    replace_atomic: bool = False  # may replace what cannot be merged


class KeepingVariables(Node, frozen=True):
    """Edits in turn. Each variable keeps its first value, while `object` follows each edit."""

    edits: tuple[ComputedPatch | ApplyConfiguration, ...]
    variables: tuple[Binding, ...]


class OnCompletedTemplate(Node, frozen=True):
    """Edits a workload as if its Pod template had metadata, and leaves no empty metadata behind."""

    edit: ComputedPatch | ApplyConfiguration | KeepingVariables
    template: tuple[str, ...]


CelEdit: TypeAlias = ComputedPatch | ApplyConfiguration | KeepingVariables | OnCompletedTemplate
