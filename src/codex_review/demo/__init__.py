"""A sample project and the scripted agents that review it."""
