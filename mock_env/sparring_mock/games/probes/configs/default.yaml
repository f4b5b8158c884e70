# Enough for every probe game, in seconds.
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 2048
    learning_rate: 2.0e-3
  network_settings:
    normalize: true
    hidden_units: 64
  max_steps: 100_000
  time_horizon: 32
  summary_freq: 10_000
