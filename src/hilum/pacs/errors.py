"""The ways in which a call to another node fails. No message holds a patient's name or id."""

from hilum.errors import HilumError

UNKNOWN_CALLER = "A DICOM node must have this machine and hilum's `ae_title` entered, with the right to query"


class Unreachable(HilumError):
    """The peer gives no connection, or does not let hilum in."""

    def __init__(self, peer: object, cause: str) -> None:
        super().__init__(f"{peer} cannot be reached: {cause}")


class Interrupted(HilumError):
    """A request got no whole answer, and may well get one if it is repeated after `pause` seconds."""

    def __init__(self, cause: str = "the connection was lost, or went silent", pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


class Refused(HilumError):
    """The peer will not do one thing, and may still do others."""
