"""Notices when policy and certificate files change, and when they are only partly written."""
