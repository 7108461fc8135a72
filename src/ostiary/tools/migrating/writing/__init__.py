"""Writes the CEL policies that take the place of a compiled one."""
