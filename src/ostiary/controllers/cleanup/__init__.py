"""Deletes objects on a schedule, or when their time is up."""
