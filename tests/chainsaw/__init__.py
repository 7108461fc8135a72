"""Runs Kyverno's Chainsaw scenarios against a real control plane: `python -m tests.chainsaw --help`."""
