default_settings:
  trainer_type: sac
  hyperparameters:
    batch_size: 64
    learning_rate: 0.003
    steps_per_update: 10
    init_entcoef: 0.1
    tau: 0.02
  network_settings:
    hidden_units: 32
  max_steps: 20000
  time_horizon: 32
  summary_freq: 2000
