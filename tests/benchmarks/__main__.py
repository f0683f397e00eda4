"""Measures every speed target and prints a Markdown table. It takes about 20 minutes, and needs an idle machine.

PYTHONPATH=tests python -m benchmarks [turns] [app] [files] [scope] [commands] [limits] [reproductions] [branch]
    [checks]
"""

import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from support.environment import IsolatedEnvironment
from support.model_server import ModelServer

PARTS = ("turns", "app", "files", "scope", "commands", "limits", "reproductions", "branch", "checks")

print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
for part, module in {part: import_module(f"benchmarks.{part}") for part in sys.argv[1:] or PARTS}.items():
    with tempfile.TemporaryDirectory() as directory, ModelServer() as server:
        environment = IsolatedEnvironment(Path(directory), server.url)
        os.environ.clear()  # some parts start the agent CLIs from this process
        os.environ.update(environment.env)
        print(f"\n### {part}\n\n| measure | result | compared with | ratio |\n|---|---|---|---|")
        for row in module.run_benchmark(environment, server):
            print("| " + " | ".join([*row, "", ""][:4]) + " |", flush=True)
