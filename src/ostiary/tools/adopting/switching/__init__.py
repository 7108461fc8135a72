"""The steps that change which engine enforces. Each reads the cluster, so a rerun goes on where one stopped."""
