"""The Textual app, which renders a ReviewState and submits the user's decisions to the session."""
