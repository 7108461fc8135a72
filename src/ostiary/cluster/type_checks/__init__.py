"""Checks policies against the schemas of the kinds that the cluster serves."""
