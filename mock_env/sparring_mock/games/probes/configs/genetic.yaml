default_settings:
  trainer_type: genetic
  hyperparameters:
    # Weights large enough to bend tanh from the start: a network that is nearly linear cannot find XOR.
    initial_range: 2
  max_steps: 100_000
  summary_freq: 10_000
