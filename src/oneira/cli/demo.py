"""`oneira demo`: a week with an assistant, in a temporary home, on the real engine."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oneira.cli.apps import app
from oneira.cli.display import console, plain
from oneira.cli.gateway import serving
from oneira.cli.options import Json, Where, command, print_json

if TYPE_CHECKING:
    from oneira import Memory, Recall

_GROUP = "agent:main:telegram:group:climbing"
# The group gets recall too, which shows that even then it reads nothing private.
_SETTINGS = """{
  plugins: { entries: {
    "active-memory": { config: { agents: ["main"], allowedChatTypes: ["direct", "group"] } },
    "memory-core": { config: { dreaming: { mode: "core" } } },
  } },
}
"""
_CONVERSATIONS = {
    "lisbon-trip": [
        "Can you compare a few places to stay in Lisbon in May?",
        "Alfama is quiet at night and has the views; Baixa is closer to the trains.",
        "We picked the Hotel Miradouro for Lisbon, from 14 to 18 May.",
    ],
    "house": [
        "The boiler was serviced today, and the engineer says the pump is wearing out.",
        "That is worth fixing before the winter.",
        "The spare key is with our neighbour at number 12.",
    ],
    "health": ["My dentist is Dr. Okafor, on Linden Street."],
}
_SCENES = {
    "An ordinary message costs nothing": [("friday", "Explain how rainbows form.")],
    "A trigger phrase brings its entry": [("friday", "Book a flight to Oslo for Tuesday.")],
    "An answer from another conversation": [("friday", "Which hotel did we pick?")],
    "The same in another language": [("friday", "¿Quién es mi dentista?")],
    "A group learns nothing": [(_GROUP, "Which hotel did we pick?")],
    "One fact keeps coming up": [
        ("saturday", "What is the name of our hotel in Lisbon?"),
        ("sunday", "When are we staying at the Hotel Miradouro?"),
    ],
}
# For the control UI, the story goes on until more facts are on their way to MEMORY.md.
_NOTES = [
    "The car is due for its inspection on 3 March.",
    "The cello lesson has moved to Thursdays at six.",
]
_LATER = {
    "errands": ["Where did I leave the spare key?", "When is the car's inspection due?"],
    "away": ["Who has our spare key again?", "Which neighbour did I give the key to?"],
    "winter": [
        "Write a haiku about frost.",
        "What did the engineer say about the boiler?",
        "Remind me what was wrong with the pump.",
    ],
}


@command(app)
def demo(
    where: Where,
    ui: Annotated[bool, typer.Option("--ui", help="Then open the control UI on it.")] = False,
    as_json: Json = False,
) -> None:
    """See the whole story, with no key, in a temporary home."""
    from oneira import Memory

    serve = serving() if ui else None
    console.quiet = as_json
    with tempfile.TemporaryDirectory(prefix="oneira-demo-", ignore_cleanup_errors=True) as home:
        settings = Path(home, "oneira.json")
        settings.write_text(_SETTINGS)
        # With a clock passed in, no cycle starts by itself in the middle of the story.
        with Memory(home, config_file=settings, clock=lambda: datetime.now(UTC)) as memory:
            story = _play(memory)
            if as_json:
                print_json(story)
            if serve:
                _carry_on(memory)
                console.print()
                serve(memory, port=0, browser=True)


def _play(memory: Memory) -> list[dict[str, object]]:
    _set_the_scene(memory)
    story: list[dict[str, object]] = []
    for title, turns in _SCENES.items():
        console.print(plain(f"\n{title}", "bold magenta"))
        for session, text in turns:
            recall = _say(memory, session, text)
            story.append({"scene": title, "session": session, "message": text, "recall": recall})
            cost = f"{recall.elapsed_ms:.0f} ms, {recall.model_calls} model calls"
            console.print(plain(f"  {session} ›", "dim"), plain(text))
            console.print(plain(f"  {recall.status}", "green"), plain(f"({cost})", "dim"))
            for hit in recall.hits:
                console.print(
                    plain(f"    {hit.text}", "cyan"),
                    plain(f"({hit.source})", "dim"),
                    soft_wrap=True,
                )

    title = "Dreaming promotes it to MEMORY.md"
    promoted = memory.promote(apply=True)
    story.append({"scene": title, "promoted": promoted})
    console.print(plain(f"\n{title}", "bold magenta"))
    for candidate in promoted:
        counts = f"{candidate.recalls} recalls by {candidate.unique_queries} different questions"
        console.print(plain(f"  promoted with a score of {candidate.score:.2f}: {counts}", "green"))
    for line in filter(None, memory.read("MEMORY.md").splitlines()):
        console.print(plain(f"    {line}", "cyan"), soft_wrap=True)
    return story


def _set_the_scene(memory: Memory) -> None:
    from oneira import Message

    console.print(plain("Last week's conversations", "bold magenta"))
    for day, (session, texts) in enumerate(_CONVERSATIONS.items()):
        at = memory.space.now() - timedelta(days=9 - 2 * day)
        said = [Message("assistant" if n % 2 else "user", text, at) for n, text in enumerate(texts)]
        memory.record(session, said)
        for message in memory.transcript(session):
            console.print(
                plain(f"  {session} {message.role}:", "dim"), plain(message.text), soft_wrap=True
            )
    memory.remember("I always want an aisle seat.", triggers=["flight"])
    memory.sync()


def _carry_on(memory: Memory) -> None:
    for note in _NOTES:
        memory.note(note)
    memory.backups.create()
    for session, texts in _LATER.items():
        for text in texts:
            _say(memory, session, text)


def _say(memory: Memory, session: str, text: str) -> Recall:
    """One turn, as a host makes it: recall, then record."""
    from oneira import Message

    recall = memory.recall(text, session)
    memory.record(session, [Message("user", text)])
    return recall
