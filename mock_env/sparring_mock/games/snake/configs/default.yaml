behaviors:
  Snake:
    trainer_type: dqn
    hyperparameters:
      batch_size: 256
      buffer_size: 300_000
      buffer_init_steps: 10_000
      steps_per_update: 64
      target_update_interval: 10_000
      exploration_fraction: 0.2
      exploration_final_eps: 0.002
      n_step: 3
    network_settings:
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.95
        strength: 0.1
    max_steps: 3_000_000
    time_horizon: 16
    summary_freq: 100_000
