"""MA-POCA (Cohen et al., 2022): PPO's actor, with a critic that sees the whole group."""
