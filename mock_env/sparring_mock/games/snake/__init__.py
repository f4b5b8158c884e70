"""Snake, with the rules and the 11 inputs of 23wc01's pygame version."""
