"""The worker process: holds compiled policies and answers reviews."""
