"""A package, so that the proxy in its conftest is set for these tests alone."""
