# The author's network, so that his file can start a run and his game can load the champion.
behaviors:
  GravityRun:
    trainer_type: genetic
    hyperparameters:
      population_size: 128
      elites: 12
      episodes_per_member: 2
      contenders: 7
      champion_episodes: 32
      champion_interval: 3
    max_steps: 4_000_000
    summary_freq: 200_000
    checkpoint_interval: 1_000_000
