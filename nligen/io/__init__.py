"""Reading users' files; writing tables, manifests and cards."""
