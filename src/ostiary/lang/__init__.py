"""The policy languages. Each turns text into a Program."""
