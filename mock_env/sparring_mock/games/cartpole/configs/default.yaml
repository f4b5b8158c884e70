behaviors:
  CartPole:
    trainer_type: dqn
    hyperparameters:
      steps_per_update: 16
      n_step: 8
      # Falls must stay in the store, or the network forgets what they look like.
      buffer_size: 200_000
      exploration_final_eps: 0.1
    network_settings:
      normalize: true
      hidden_units: 64
    reward_signals:
      extrinsic:
        strength: 0.1
    max_steps: 200_000
    time_horizon: 16
    summary_freq: 10_000
