"""Spares the backend a second parse of what a dialect had to compile to know that it is valid."""

from collections.abc import Hashable
from weakref import WeakKeyDictionary

from ostiary.lang.program import Program

# By IR node, for as long as the node lives. A node that is not here, such as a decoded one, is compiled anew.
PRECOMPILED: WeakKeyDictionary[Hashable, Program] = WeakKeyDictionary()
