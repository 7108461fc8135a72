"""Reads a live cluster for a command: its objects, its policies, and how its gateway is set up."""
