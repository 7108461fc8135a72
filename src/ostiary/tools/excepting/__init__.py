"""Drafts exceptions for workloads, for `ostiary exception` and `apply --generate-exceptions`."""
