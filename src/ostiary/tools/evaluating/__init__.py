"""Evaluates one expression for `ostiary eval`."""
