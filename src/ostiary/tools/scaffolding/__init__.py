"""Writes new policies, and tests for policies that exist."""
