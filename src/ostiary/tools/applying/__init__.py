"""Judges objects from files or a cluster for `ostiary apply`, and gives the results in its forms."""
