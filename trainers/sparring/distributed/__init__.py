"""Playing on other machines, through Ray."""
