"""The command-line interface: parses arguments, runs a command and returns an exit code.

Modules list their slow imports in `__lazy_modules__`, so that `--help`, `list` and the app's first frame do not wait
for pydantic, psutil or the engine. Evaluating a lazily imported name, even without calling it, loads its module.
"""
