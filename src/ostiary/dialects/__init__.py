"""Turns each policy API's documents into the IR."""
