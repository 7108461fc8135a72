"""Lifts of enforcement: how they are stored, and how replicas honour and end them."""
