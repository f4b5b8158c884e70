"""A kart on a closed track, after Unity's Karting Microgame."""
