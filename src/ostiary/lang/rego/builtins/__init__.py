"""Rego's built-in functions, a family to a module."""
