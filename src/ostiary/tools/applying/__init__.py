"""The forms in which `ostiary apply` gives its results."""
