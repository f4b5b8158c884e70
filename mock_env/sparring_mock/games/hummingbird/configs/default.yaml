# Normalised inputs, a smaller network and more frequent updates learn sooner than the course's settings.
behaviors:
  Hummingbird:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 6000
      learning_rate: 1.0e-3
      beta: 5.0e-3
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: true
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.98
    max_steps: 3_000_000
    time_horizon: 50
    summary_freq: 64_000  # one episode on each of the 64 islands
