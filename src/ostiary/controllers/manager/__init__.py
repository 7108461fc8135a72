"""What every task of the controller is given: clients, policies, work queues and metrics."""
