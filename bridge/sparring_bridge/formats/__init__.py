"""Files that Unity and its users write: demonstrations, models and tables."""
