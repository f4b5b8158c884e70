# The settings that Unity gives its 3DBall example, which has the same shape as `reach`.
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 64
    buffer_size: 12000
    lambd: 0.99
    beta: 0.001
  network_settings:
    normalize: true
    hidden_units: 128
  max_steps: 500000
  time_horizon: 1000
  summary_freq: 12000
