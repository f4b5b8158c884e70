default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 1024
    learning_rate: 0.005
  network_settings:
    hidden_units: 8
    num_layers: 1
  max_steps: 30000
  time_horizon: 32
  summary_freq: 2000
