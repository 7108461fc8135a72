"""Which webhooks the policies need, and their registration with the API server."""
