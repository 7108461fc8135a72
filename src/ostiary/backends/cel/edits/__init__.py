"""Prints edits as lists of JSONPatch operations."""
