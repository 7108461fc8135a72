"""The Common Expression Language, compiled to Python."""
