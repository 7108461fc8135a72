"""What a long-running process sets up for itself: logs, signals and the allocator."""
