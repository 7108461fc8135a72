"""The values that a rule derives from its request, or looks up."""
