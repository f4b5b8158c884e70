"""The trainer types. Each gives a policy, which acts, and a learner, which improves it."""
