"""Playing on other machines, through Ray. Only `cluster` can be imported without it."""
