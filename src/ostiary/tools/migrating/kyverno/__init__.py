"""Runs old and new in the real `kyverno` program."""
