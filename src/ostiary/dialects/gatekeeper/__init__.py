"""Gatekeeper's templates, constraints and mutators."""
