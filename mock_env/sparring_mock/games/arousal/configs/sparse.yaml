# Don't Panic's 12 lessons. A hit earns 1, and a miss nothing.
behaviors:
  HandEmpathy:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 8000
      learning_rate: 3.0e-4
      beta: 1.5e-2  # decays with the learning rate; sooner, and the guesses grow too sure for the steps
    network_settings:
      normalize: true
      hidden_units: 64
      num_layers: 2
    max_steps: 4_000_000
    summary_freq: 100_000
environment_parameters:
  frequent_reward: 0
  threshold:
    curriculum:
      - name: within 0.235
        value: 0.5
        completion_criteria: &accurate
          behavior: HandEmpathy
          measure: stat
          stat: Arousal/Accuracy
          threshold: 0.95
          min_lesson_length: 50  # values of the stat, each of 100 episodes
          signal_smoothing: false
          require_reset: true
      - {name: within 0.187, value: 0.6, completion_criteria: *accurate}
      - {name: within 0.163, value: 0.65, completion_criteria: *accurate}
      - {name: within 0.140, value: 0.7, completion_criteria: *accurate}
      - {name: within 0.116, value: 0.75, completion_criteria: *accurate}
      - {name: within 0.093, value: 0.8, completion_criteria: *accurate}
      - {name: within 0.081, value: 0.825, completion_criteria: *accurate}
      - {name: within 0.069, value: 0.85, completion_criteria: *accurate}
      - {name: within 0.046, value: 0.9, completion_criteria: *accurate}
      - {name: within 0.042, value: 0.91, completion_criteria: *accurate}
      - {name: within 0.032, value: 0.93, completion_criteria: *accurate}
      - {name: within 0.023, value: 0.95}
