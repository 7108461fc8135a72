"""Admission traffic to test with. Nothing here imports Locust or gevent."""
