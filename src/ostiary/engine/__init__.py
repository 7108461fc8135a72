"""Evaluates compiled policies against a request, with no I/O."""
