# What 'sparring learn' uses when it is given no config.
default_settings:
  trainer_type: auto
