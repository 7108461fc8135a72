"""Works out what a change of policies would break, for `ostiary plan`."""
