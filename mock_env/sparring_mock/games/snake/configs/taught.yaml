behaviors:
  Snake:
    trainer_type: taught
    hyperparameters:
      batch_size: 256
      steps_per_update: 64
    network_settings:
      hidden_units: 64
    max_steps: 1_000_000
    time_horizon: 16
    summary_freq: 100_000
