"""Where the fresh copies of the hosts are, and the only environment that they may run in."""

import os
import shutil
import socket
import subprocess
import sys
import time


def program(name):
    """From `$HOSTS` and never from `$PATH`, which may hold the copy that somebody works with."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through isolated.sh"
    path = shutil.which(name, path=os.environ["HOSTS"])
    assert path, f"there is no {name} in $HOSTS"
    return path


def environment(user):
    """For a host whose user's home is the folder `user`."""
    kept = {name: os.environ[name] for name in ("LANG", "TMPDIR", "HF_HOME", "HF_HUB_OFFLINE")}
    path = f"{os.environ['HOSTS']}:/usr/bin:/bin"
    return kept | {"HOME": str(user), "PATH": path, "TERM": "xterm-256color"}


def oneira(env, *arguments):
    command = [sys.executable, "-m", "oneira", *map(str, arguments)]
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return result
