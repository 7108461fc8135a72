"""Reads what the offline commands are given: resources, values and their other files."""
