"""The errors that a user can cause. Each message names the cause in one line."""


class Error(Exception):
    """The base of every error that whatwhere raises on purpose."""


class FrameError(Error):
    """A frame, or a working size, that cannot be encoded."""


class ModelError(Error):
    """A model or head that is missing, damaged or does not fit."""


class SourceError(Error):
    """A file, folder or camera that cannot be read."""
