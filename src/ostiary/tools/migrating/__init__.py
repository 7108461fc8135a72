"""Converts classic Kyverno policies to the CEL kinds, and checks that they still do the same."""
