"""Real server processes on loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("memory-service"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


class Process:
    """A command that listens on a port."""

    def __init__(self, port, *command, **popen):
        self.port, self._command, self._popen = port, list(map(str, command)), popen

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, seconds=120):
        self.process = subprocess.Popen(self._command, **self._popen)
        try:
            wait_until(self._is_listening, seconds)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, f"{self._command[0]} ended early"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class RedisServer(Process):
    def __init__(self, folder, *options):
        port = free_port()
        listen = ("--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", "")
        super().__init__(port, "redis-server", *listen, *options, stdout=subprocess.DEVNULL)
        self.url = f"redis://127.0.0.1:{port}"


class Service(Process):
    def __init__(self, *options, **popen):
        port = free_port()
        super().__init__(port, COMMAND, "serve", "--port", port, *options, **popen)
        self.url = f"http://127.0.0.1:{port}"
