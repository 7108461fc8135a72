"""The leaves of a rule: CEL, comparisons and templates."""
