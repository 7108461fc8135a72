"""The background scan, and the rest of what feeds reports and Events."""
