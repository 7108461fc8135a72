"""Puts the screen into the validating webhooks, so that the API server passes compliant writes by itself."""
