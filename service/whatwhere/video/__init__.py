"""Reading video and images: every command gets its frames here."""

from whatwhere.video.frame import Frame

__all__ = ["Frame"]
