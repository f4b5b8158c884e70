# The default settings of ML-Agents with more steps, not tuned for this game.
behaviors:
  Kart:
    trainer_type: ppo
    hyperparameters:
      batch_size: 1024
      buffer_size: 10240
      learning_rate: 3.0e-4
      beta: 5.0e-3
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
    max_steps: 2_000_000
    time_horizon: 64
    summary_freq: 50_000
