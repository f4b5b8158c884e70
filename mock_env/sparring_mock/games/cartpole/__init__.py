"""The pole on a cart of Barto, Sutton and Anderson (1983), with the figures of Gymnasium's CartPole-v1."""
