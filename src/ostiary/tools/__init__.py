"""Offline tools that run the engine over files."""
