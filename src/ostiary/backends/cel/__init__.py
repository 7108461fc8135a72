"""Prints IR nodes as CEL text. What has no CEL form raises Unprintable, with its place and the reason."""
