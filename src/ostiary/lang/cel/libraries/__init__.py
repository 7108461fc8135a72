"""The functions that expressions may call, a family to a module."""
