"""Recordings of a head and two hands: CSV, BVH and ASF/AMC."""

from sparring_bridge.motion.formats import read_recording
from sparring_bridge.motion.recording import ReadOptions, Recording, RecordingError

__all__ = ["ReadOptions", "Recording", "RecordingError", "read_recording"]
