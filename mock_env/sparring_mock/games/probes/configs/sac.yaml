# The settings that Unity gives its 3DBall example for SAC.
default_settings:
  trainer_type: sac
  hyperparameters:
    batch_size: 64
    buffer_size: 200_000
    steps_per_update: 10
    init_entcoef: 0.5
  network_settings:
    normalize: true
    hidden_units: 64
  max_steps: 200_000
  time_horizon: 1000
  summary_freq: 12_000
