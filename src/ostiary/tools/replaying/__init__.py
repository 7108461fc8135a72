"""Runs other policies over a recording, and sums up what they would change."""
