"""Compiles the IR to the Python functions that the engine runs."""
