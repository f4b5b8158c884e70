default_settings:
  trainer_type: dqn
  hyperparameters:
    batch_size: 64
    learning_rate: 3.0e-3
    steps_per_update: 16
    target_update_interval: 500
  network_settings:
    normalize: true
    hidden_units: 32
  max_steps: 50_000
  time_horizon: 16
  summary_freq: 5000
