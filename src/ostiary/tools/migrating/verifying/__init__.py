"""Runs old and new in Ostiary, on given objects and made-up ones."""
