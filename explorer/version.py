"""The one place that has the version. The build reads it too."""

__version__ = "0.1.0.dev0"
