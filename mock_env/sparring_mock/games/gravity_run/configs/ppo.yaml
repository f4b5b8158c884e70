behaviors:
  GravityRun:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 8192
      learning_rate: 2.0e-3
    network_settings:
      normalize: true
      hidden_units: 32
    reward_signals:
      extrinsic:
        gamma: 0.95
    max_steps: 3_000_000
    time_horizon: 32
    summary_freq: 100_000
