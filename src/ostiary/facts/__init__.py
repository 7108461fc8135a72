"""Answers policies' lookups, from files or from a cluster."""
