"""The errors and warnings that unmask raises on purpose."""


class UnmaskError(Exception):
    """Base of every error that unmask raises on purpose."""


class UsageError(UnmaskError, ValueError):
    """The call is wrong; running it again unchanged will not help."""


class SchemaError(UsageError):
    """The schema cannot be read or cannot be supported."""


class UnfinishedError(UnmaskError):
    """Something outside the call failed (disk, network, lock); run it again."""


class SchemaWarning(UserWarning):
    """A field is accepted but is unlikely to be filled well."""
