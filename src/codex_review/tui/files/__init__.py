"""The Files screen: the reviewed diff, with the findings at their lines."""
