"""Readers of the IR that turn it into something else: Python functions, or CEL text."""
