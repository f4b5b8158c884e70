"""Training against earlier versions of a policy, and rating them."""
