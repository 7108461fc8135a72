"""The load test: Locust users, traffic and targets."""
