"""The manual's examples are true, and following them connects to nothing that was not configured."""

import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib

import click
import pytest
from manual import PAGES, REPOSITORY, blocks
from no_connections import NoConnections

from reviewdesk.cli import main
from reviewdesk.settings import Settings

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(page, program):
    """What follows `program` in the page's shell blocks and inline code, as lists of words."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for text in [*blocks(page, "sh"), *re.findall(r"`([^`]+)`", prose)]:
        for line in re.findall(rf"""^(?:\w+=\S+ )*{program} ((?:"[^"]*"|[^"\n])*)""", text, re.MULTILINE):
            yield shlex.split(line, comments=True)


def options(words):
    return {word for word in words if word.startswith("--")}


@each_page
def test_every_command_and_option_that_a_page_names_exists(page):
    for words in commands(page, "reviewdesk"):
        command = main
        while isinstance(command, click.Group) and words:
            command = command.commands[words.pop(0)]
        assert options(words) <= {name for parameter in command.params for name in parameter.opts} | {"--help"}


@each_page
def test_every_script_that_a_page_names_exists_with_its_options(page):
    for words in commands(page, "python"):
        for script in (word for word in words if word.endswith(".py")):
            source = (REPOSITORY / script).read_text()
            assert all(f'"{option}"' in source for option in options(words)), words


@each_page
def test_every_example_of_settings_is_valid(page):
    for text in blocks(page, "toml"):
        Settings.model_validate({"classes": ["readable", "blurred", "cut_off"]} | tomllib.loads(text))


@pytest.mark.slow
def test_the_examples_run_and_connect_only_to_the_webhook_that_is_configured(tmp_path, hook):
    guard = NoConnections(tmp_path, hook.server_port)
    env = guard.env | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    done = subprocess.run([sys.executable, "-m", "manual", tmp_path], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert guard.attempts == set()
    assert hook.messages

    ran = {line.split()[0] for line in done.stdout.splitlines()}
    assert set(main.commands) - ran == {"schedule"}  # whose own tests have the same guard


def test_the_guard_notes_and_stops_a_grandchild_that_connects_outside_python(tmp_path):
    guard = NoConnections(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        connecting = ["bash", "-c", f"bash -c ': > /dev/tcp/127.0.0.1/{port}' || exit 7"]
        assert subprocess.run(connecting, env=guard.env, capture_output=True).returncode == 7
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert guard.attempts == {f"127.0.0.1:{port}"}
