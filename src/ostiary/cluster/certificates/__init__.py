"""The certificates that the webhooks serve."""
