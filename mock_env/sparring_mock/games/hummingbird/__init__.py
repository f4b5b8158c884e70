"""The game of Unity Learn's course "ML-Agents: Hummingbirds".

Metres, seconds and degrees, in Unity's axes: x right, y up, z forward.
"""
