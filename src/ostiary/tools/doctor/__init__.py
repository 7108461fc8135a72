"""Checks an installation from outside, and says how to mend it."""
