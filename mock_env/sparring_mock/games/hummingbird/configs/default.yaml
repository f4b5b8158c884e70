# A smaller network and more frequent, larger updates find nectar sooner than the course's settings do.
# With normalised inputs, some birds never find it.
behaviors:
  Hummingbird:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 6000
      learning_rate: 1.5e-3
      beta: 5.0e-3
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
    max_steps: 3_000_000
    time_horizon: 50
    summary_freq: 64_000  # one episode on each of the 64 islands
