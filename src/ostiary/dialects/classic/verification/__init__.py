"""Reads `verifyImages` rules."""
