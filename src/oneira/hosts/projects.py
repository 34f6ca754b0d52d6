"""A coding agent's names in memory: its project's agent, its conversations and their messages.

A hook imports this on every prompt, so it uses `os.path`: `pathlib` alone doubles a start.
"""

import os
import zlib

_NAME_BYTES = 200  # so that with a number it is still a file name


def session_key(host: str, session_id: str) -> str:
    """A private conversation's key, whichever agent it belongs to."""
    return f"{host}-{session_id}".replace(":", "-")


def message_id(role: str, text: str, turn: str | None) -> str:
    """The same for a message seen by a hook and, later, in the host's transcript."""
    return f"{turn or ''}:{role}:{zlib.crc32(text.strip().encode(errors='replace')):x}"


def agent_for(folder: str | os.PathLike[str], home: str | os.PathLike[str]) -> str:
    """The agent of the repository that holds `folder`, or else of the folder itself.

    The first project to ask gets the plain name, and another of that name gets `name-2`.
    `<home>/projects/<agent>` lists the folders and remotes by which a project is known again.
    """
    root, git = _repository(os.path.realpath(folder))
    marks = {root, _origin(git)} - {""}
    title = os.path.basename(root).removesuffix(".git").encode(errors="replace")
    name = title[:_NAME_BYTES].decode(errors="ignore") or "root"
    agent, number = name, 1
    while agent == "main" or not claim(agent, marks, home):  # `main` is the personal assistant
        number += 1
        agent = f"{name}-{number}"
    return agent


def claim(agent: str, marks: set[str], home: str | os.PathLike[str]) -> bool:
    """Take the name `agent`, unless it belongs to something that has none of these `marks`."""
    path = file_for(home, "projects", agent)
    lines = {repr(mark)[1:-1] for mark in marks}  # a folder's name may hold a line break
    known = set(_read(path).splitlines())
    if lines <= known:
        return True
    make_folder(os.path.dirname(path))
    try:
        with open(path, "a" if lines & known else "x", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in sorted(lines - known))
    except FileExistsError:
        return False
    return True


def file_for(home: str | os.PathLike[str], folder: str, name: str) -> str:
    """A file in one of the home's folders. No `name` leads out of it."""
    return os.path.join(home, folder, name.replace("/", "%2F").replace("\\", "%5C"))


def make_folder(path: str) -> None:
    """One of the home's folders, and the home: `makedirs` would leave a parent open to others."""
    for folder in (os.path.dirname(path), path):
        os.makedirs(folder, 0o700, exist_ok=True)


def _repository(folder: str) -> tuple[str, str]:
    """The project's main folder, and its git folder if it has one."""
    root, own = folder, os.path.realpath(os.path.expanduser("~"))
    while not os.path.exists(git := os.path.join(root, ".git")):
        parent = os.path.dirname(root)
        if parent in (root, own):  # a home kept in git does not make all its folders one project
            return folder, ""
        root = parent
    if link := _read(git).removeprefix("gitdir:").strip():  # a worktree or a submodule
        git = os.path.join(root, link)
        if common := _read(os.path.join(git, "commondir")).strip():
            git = os.path.realpath(os.path.join(git, common))
            root = os.path.dirname(git) if os.path.basename(git).startswith(".") else git
    return root, git


def _origin(git: str) -> str:
    """The remote's host and path, which a moved folder and a second clone keep."""
    config = _read(os.path.join(git, "config")) if git else ""
    for line in config.partition('[remote "origin"]')[2].partition("\n[")[0].splitlines():
        key, _, url = line.partition("=")
        if key.strip() == "url":
            place = url.strip().rpartition("://")[2].rpartition("@")[2]  # without any password
            return place.replace(":", "/").rstrip("/").removesuffix(".git")
    return ""


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
