"""A review between its arrival and its answer: queues, deadlines and shedding."""
