"""Small games that each isolate one ability of a trainer or of the bridge."""
