"""What the gateway tells others: metrics, the SLO, traces and finished reviews."""
