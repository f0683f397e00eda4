"""The app on a pseudo-terminal: first frame, key to paint under load, memory and idle CPU."""

import os
import shutil
import statistics
import sys
from functools import partial
from random import Random

import psutil

from benchmarks import samples
from benchmarks.timing import Terminal, format_comparison, format_duration, measure_medians, time_first_paint
from support.model_server import Stall
from support.review_harness import create_changed_repo
from support.reviewers import get_prompt_round

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Painted")
Empty().run()
"""
OPTION_LIST_APP = """
from textual.app import App
from textual.widgets import OptionList, Static
class Plain(App):
    CSS = "OptionList, Static { height: 1fr; }"
    def compose(self):
        yield OptionList(*(f"Finding {number}" for number in range(2000)))
        yield Static()
    def key_j(self):
        self.query_one(OptionList).action_cursor_down()
    def on_option_list_option_highlighted(self, event):
        self.query_one(Static).update(f"BecauseC{3 * event.option_index + 1}x", layout=False)
Plain().run()
"""
OTHER_APPS = {"posting": "Collection", "harlequin": "Query Editor"}
"""Measured if they are in BENCHMARK_PATH, each with a word of its first frame."""
_PATH = os.environ.get("BENCHMARK_PATH", "")


def run_benchmark(environment, server):
    repo = create_changed_repo(environment.home / "shop")
    repo.write({"app.py": samples.create_source(10)})
    server.script = samples.create_reviewers(10)
    apps = {
        "empty": ("Painted", sys.executable, "-c", EMPTY_APP),
        "codex-review": ("Pre-analysis", "codex-review", "--full"),
    }
    for name, word in OTHER_APPS.items():
        if executable := shutil.which(name, path=_PATH):
            apps[name] = (word, executable)
    empty, *times = measure_medians(
        *(partial(time_first_paint, environment, *app, cwd=repo.path) for app in apps.values()), runs=11
    )
    for name, time in zip(list(apps)[1:], times, strict=True):
        yield format_comparison(f"first frame of {name}", time, "an empty Textual app", empty)

    with (
        Terminal(environment, sys.executable, "-m", "benchmarks.busy_app") as busy,
        Terminal(environment, sys.executable, "-c", OPTION_LIST_APP) as plain,
    ):
        busy.wait_until("BecauseC1x")
        plain.wait_until("BecauseC1x")
        rng, durations, baselines = Random(1), [], []
        for number in range(4, 600, 3):
            busy.drain_output(rng.uniform(0.03, 0.09))
            durations.append(busy.send_keys("j").wait_until(f"BecauseC{number}x"))
            baselines.append(plain.send_keys("j").wait_until(f"BecauseC{number}x"))
        title = "key to paint, 2,000 findings and 2,000 events a second, median"
        yield format_comparison(
            title, statistics.median(durations), "an idle OptionList and Static", statistics.median(baselines)
        )
        yield "the same, 95th percentile", format_duration(statistics.quantiles(durations, n=20)[-1])

    with Terminal(environment, "codex-review", "--full", cwd=repo.path) as terminal:
        terminal.wait_until("TO FIX")
        yield "idle CPU over 20 s", measure_cpu(terminal.send_keys("jjj4jj"))
        process = psutil.Process(terminal.process.pid)
        yield "memory (RSS) after a review with 10 findings", f"{process.memory_info().rss / 1e6:.0f} MB"

    reviewers, stall = server.script, Stall()
    server.script = lambda request: stall if get_prompt_round(request.prompt) == 2 else reviewers(request)
    with Terminal(environment, "codex-review", "--full", cwd=repo.path) as terminal:
        terminal.wait_until("Both are answering")
        yield "CPU while an agent thinks and the clocks run, over 20 s", measure_cpu(terminal)


def measure_cpu(terminal):
    terminal.drain_output(2)
    process = psutil.Process(terminal.process.pid)
    process.cpu_percent()
    terminal.drain_output(20)
    return f"{process.cpu_percent():.1f}%"
