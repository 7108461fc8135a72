"""Plain data that every layer shares, and the readers that produce it."""
