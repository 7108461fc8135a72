"""Turns what happens to objects into work for generate and mutate-existing rules."""
