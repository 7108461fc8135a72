"""What a long-running process sets up for itself: logs, signals, probes and the allocator."""
