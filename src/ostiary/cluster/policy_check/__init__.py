"""The check on a policy when it is applied."""
