"""Runs commands in a real terminal, on a tmux server that is private to the test."""

import os
import shutil
import subprocess

import psutil

from support.waiting import wait_until

TMUX_EXECUTABLE = shutil.which("tmux")


class Tmux:
    def __init__(self, socket_path, environment):
        self.socket_path, self.environment = socket_path, environment

    def __call__(self, *arguments):
        """Run a tmux command and return its stdout."""
        argv = ["tmux", "-u", "-S", self.socket_path, "-f", os.devnull, *map(str, arguments)]
        env = self.environment.env | {"SHELL": "/bin/sh"}
        return subprocess.run(argv, executable=TMUX_EXECUTABLE, env=env, capture_output=True, encoding="utf-8").stdout

    def start_session(self, command_line, cwd=None):
        """Run `command_line` in a new session. The shell then prints its exit code and keeps the pane open."""
        command_line += "; echo ended with $?; read _"
        self("new-session", "-d", "-x", 120, "-y", 35, "-c", cwd or self.environment.home, command_line)

    @property
    def processes(self):
        """The descendants of the pane's shell."""
        return psutil.Process(int(self("display", "-p", "#{pane_pid}"))).children(recursive=True)

    def capture_pane(self):
        return self("capture-pane", "-p")

    def wait_until(self, predicate, description="the predicate"):
        wait_until(predicate, description, get_details=self.capture_pane)

    def wait_for_text(self, *texts):
        def contains_all_texts():
            screen_text = self.capture_pane()
            return all(text in screen_text for text in texts)

        self.wait_until(contains_all_texts, f"the texts {texts}")

    def send_keys(self, *keys):
        self("send-keys", *keys)
