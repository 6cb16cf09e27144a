"""Failures that users can act on. The command line prints them without a traceback."""


class AugworthError(Exception):
    """A failure that the user can mend. The message names the cause and the fix."""


class DamagedError(AugworthError):
    """Something stored is missing, or no longer matches its checksum."""
