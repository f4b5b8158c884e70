default_settings:
  trainer_type: q_table
  hyperparameters:
    learning_rate: 0.5
  max_steps: 50_000
  time_horizon: 8
  summary_freq: 5000
