"""Rego, the language of Gatekeeper's templates, compiled to Python code objects."""
