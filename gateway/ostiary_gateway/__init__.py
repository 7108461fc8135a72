"""The front. A review goes from `http` through `dispatch` to a worker of the `pool`, and ends in `telemetry`."""
