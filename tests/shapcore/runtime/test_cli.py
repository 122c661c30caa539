"""Ctrl-C ends a command with one line and status 130."""

import subprocess
import sys

import pytest

SCRIPT = """
import signal, threading
from shapcore.runtime.cli import make_app
from shapcore.runtime.execution.pools import map_on_threads

signal.signal(signal.SIGINT, signal.{handler})
app = make_app("")

def send_sigint():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

@app.command()
def cleanup():
    try:
        send_sigint()
    finally:
        print("cleaned")

@app.command()
def callback():
    class Finalized:
        def __del__(self):
            send_sigint()
    Finalized()
    while True:
        threading.Event().wait(0.01)

@app.command()
def threads():
    def block(index):
        if index:
            send_sigint()
        threading.Event().wait()
    list(map_on_threads(block, range(2), 2))

app()
"""


def run_command(command, handler="default_int_handler"):
    arguments = [sys.executable, "-c", SCRIPT.format(handler=handler), command]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    ("command", "stdout"), [("cleanup", "cleaned\n"), ("callback", ""), ("threads", "")]
)
def test_cli_exits_on_sigint(command, stdout):
    assert run_command(command) == (130, stdout, "interrupted; run the same command to resume\n")


def test_cli_preserves_ignored_sigint():
    assert run_command("cleanup", handler="SIG_IGN") == (0, "cleaned\n", "")
