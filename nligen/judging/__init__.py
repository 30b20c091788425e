"""Cheap checks, NLI judges and mutual implication."""
