"""The node's own expected failures."""

from analyzers.errors import EndonodeError


class ConfigError(EndonodeError):
    """The config file, or something that it names, cannot be used."""


class OperationError(EndonodeError):
    """A command cannot be carried out as things stand."""


class AnalysisError(EndonodeError):
    """The analysis process failed, crashed or hung."""


class DocumentError(EndonodeError):
    """A result's file is lost or is another result's."""
