"""Reads how the old engine is set up, and what would change under Ostiary."""
