"""Sharded, resumable jobs and the executors that run them."""
