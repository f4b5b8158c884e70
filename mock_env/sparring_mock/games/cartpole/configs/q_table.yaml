behaviors:
  CartPole:
    trainer_type: q_table
    hyperparameters:
      # The cart's offset and speed, then the pole's tilt and its rate.
      bins: [3, 5, 8, 8]
      low: [-2.4, -1.5, -0.16, -1.6]
      high: [2.4, 1.5, 0.16, 1.6]
      n_step: 4
    max_steps: 1_000_000
    summary_freq: 50_000
