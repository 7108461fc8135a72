"""Admits objects with no cluster: files and values stand in for one, and the engine decides."""
