"""Answers questions about a rule from its IR: what it reads, what it looks up, and what it costs."""
