# Matéo Erbisti's settings, as his scene and scripts have them.
behaviors:
  GravityRun:
    trainer_type: genetic
    hyperparameters:
      activation: tanh
      initial_range: 0.3
      population_size: 20
      elites: 5
      crossover: single_point
      crossover_cut: 7
      mutation_rate: 0.803
      mutation_offset: 0.1  # his README says 0.2
      restart_below: 5
      restart_spread: 0.2
      shared_course: course
    network_settings:
      hidden_units: 14
      num_layers: 1
    max_steps: 1_000_000
    summary_freq: 20_000
env_settings:
  num_areas: 20
