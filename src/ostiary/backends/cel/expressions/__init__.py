"""Prints what gives a value: JMESPath, templates, and the names that they read."""
