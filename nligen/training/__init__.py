"""Recipes, training pairs, losses, the two-phase loop and checkpoints."""
