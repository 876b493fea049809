"""What the daemon keeps across restarts: models and settings, in checksummed files."""
