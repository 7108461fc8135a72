"""Lifts enforcement from outside, with or without a running gateway."""
