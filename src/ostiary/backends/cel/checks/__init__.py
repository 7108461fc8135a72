"""Prints what is true or false: matches, comparisons, patterns and loops of them."""
