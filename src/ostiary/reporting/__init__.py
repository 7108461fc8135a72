"""Policy reports, and where their results go: the cluster, Events, sinks and the dashboard."""
