"""Real Unity at the other end: the editor, or a build that we launch."""

from sparring_bridge.unity.build import Build, LaunchOptions, RestartLimits
from sparring_bridge.unity.editor import Editor
from sparring_bridge.unity.link import LinkOptions

__all__ = ["Build", "Editor", "LaunchOptions", "LinkOptions", "RestartLimits"]
