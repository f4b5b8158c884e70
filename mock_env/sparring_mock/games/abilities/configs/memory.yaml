default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 1024
    learning_rate: 0.002
  network_settings:
    hidden_units: 32
    memory:
      sequence_length: 8
      memory_size: 32
  max_steps: 40000
  time_horizon: 32
  summary_freq: 2000
