default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 1024
    learning_rate: 0.002
  network_settings:
    hidden_units: 32
  max_steps: 60000
  time_horizon: 32
  summary_freq: 2000
  reward_signals:
    extrinsic:
      strength: 1.0
    curiosity:
      strength: 0.1
      gamma: 0.9
      network_settings:
        hidden_units: 32
