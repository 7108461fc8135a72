"""Runs policy test suites."""
