"""The ways to change an object."""

from typing import TypeAlias

from ostiary.ir.node import Node

Edit: TypeAlias = Node
