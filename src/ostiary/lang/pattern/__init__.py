"""Kyverno's overlay patterns, which validate an object or are merged into it."""
