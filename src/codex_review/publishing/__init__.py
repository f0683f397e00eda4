"""Posts a finished review to its pull request or merge request."""
