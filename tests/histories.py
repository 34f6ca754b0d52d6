"""Small histories in each format that `oneira import` reads."""

import json
import zipfile

MARCH = 1_709_290_800  # 2024-03-01 11:00 UTC


def chatgpt(*turns, name="c1"):
    """One conversation. A turn is a role, its parts, and any other fields of the message."""
    mapping, parent = {"root": {"message": None, "parent": None}}, "root"
    for number, (role, parts, *more) in enumerate(turns):
        content = {"content_type": "text", "parts": parts if isinstance(parts, list) else [parts]}
        message = {"author": {"role": role}, "content": content, "create_time": MARCH + number}
        mapping[f"{name}-{number}"] = {"message": message | dict(*more), "parent": parent}
        parent = f"{name}-{number}"
    return {"id": name, "create_time": MARCH, "current_node": parent, "mapping": mapping}


def claude(*turns):
    common = {"created_at": "2024-03-01T11:00:00Z"}
    messages = [common | {"uuid": f"m{number}"} | turn for number, turn in enumerate(turns)]
    return {"uuid": "c1", "chat_messages": messages}


def coding(role, content, cwd="/code/shop", **more):
    common = {"sessionId": "s1", "timestamp": "2024-03-01T11:00:00Z", "cwd": str(cwd)}
    return common | {"type": role, "message": {"role": role, "content": content}} | more


def line(text, **more):
    return {"session": "monday", "role": "user", "text": text, "at": "2024-03-01T11:00:00Z"} | more


def save(path, items):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "\n".join(map(json.dumps, items)) if path.suffix == ".jsonl" else json.dumps(items)
    path.write_text(text)
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data if isinstance(data, str | bytes) else json.dumps(data))
    return path


def texts(memory, session):
    return [message.text for message in memory.transcript(session)]
