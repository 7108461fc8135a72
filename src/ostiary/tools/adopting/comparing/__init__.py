"""Sets Ostiary's verdicts beside those that the old engine really gives."""
