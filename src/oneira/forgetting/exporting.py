"""A whole space as plain files, for the person to take away."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from oneira.dreaming import history, tracking
from oneira.errors import InputError
from oneira.space import Space
from oneira.store import disk
from oneira.store.tables import messages, recalls
from oneira.store.workspace import DIARY, LEDGER


def export(space: Space, path: str | Path) -> Path:
    """Write a new folder; or an archive, if `path` ends in `.zip`. Nothing is overwritten."""
    if not isinstance(path, str | Path) or path == "":
        raise InputError(f"export needs the path of a new folder or .zip file, not {path!r}")
    target = Path(path).expanduser().absolute()
    zipped = target.suffix.lower() == ".zip"
    with disk.explained(target):
        if target.exists() and (zipped or not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} exists already; export to a new folder or .zip file")
    with tracking.lock(space):
        tracking.settle(space)
        if zipped:
            with disk.replacing(target) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
                for name, data in _contents(space):
                    archive.writestr(name, data)
        else:
            for name, data in _contents(space):
                disk.write(target / name, data)
    return target


def _contents(space: Space) -> Iterator[tuple[str, bytes]]:
    workspace = space.view().workspace
    for name in (*sorted(workspace.stamps()), DIARY, LEDGER):
        try:
            if (data := workspace.read(name)) is not None:
                yield name, data
        except InputError as error:  # it is not in memory either
            logging.getLogger("oneira").warning("left out of the export: %s", error)
    said = [
        {"session": m.session, "role": m.role, "speaker": m.speaker, "text": m.text}
        | {"at": datetime.fromtimestamp(m.at, space.zone)}
        for m in space.rows.select(messages)
    ]
    logged = [{"session": row.session} | row.detail for row in space.rows.select(recalls)]
    cycles = [asdict(cycle) for cycle in history.read(space)]
    for name, records in (("conversations", said), ("recalls", logged), ("cycles", cycles)):
        lines = (json.dumps(r, ensure_ascii=False, default=datetime.isoformat) for r in records)
        yield f"{name}.jsonl", "".join(f"{line}\n" for line in lines).encode(errors="replace")
