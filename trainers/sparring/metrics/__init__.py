"""How well each behavior plays: one score, and one verdict on its trend."""
