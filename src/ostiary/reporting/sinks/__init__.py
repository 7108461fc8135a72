"""Sends new violations to Loki, Elasticsearch, Slack and webhooks."""
