behaviors:
  CartPole:
    trainer_type: dqn
    hyperparameters:
      steps_per_update: 8
      target_update_interval: 1000
      n_step: 5
    network_settings:
      normalize: true
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 0.1
    max_steps: 150_000
    time_horizon: 16
    summary_freq: 10_000
