"""Compiles `verifyImages` rules."""
