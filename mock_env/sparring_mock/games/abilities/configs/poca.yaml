default_settings:
  trainer_type: poca
  hyperparameters:
    batch_size: 128
    buffer_size: 1024
    learning_rate: 0.002
  network_settings:
    hidden_units: 32
  max_steps: 40000
  time_horizon: 32
  summary_freq: 2000
