"""Loops that keep a cluster in step with the policies."""
