"""Bundled recipes and example inputs."""
