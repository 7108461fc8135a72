"""Finds policies that load but hurt."""
