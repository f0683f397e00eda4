"""The command handlers. Each takes the parsed arguments and returns an exit code or a `SessionResult`."""
