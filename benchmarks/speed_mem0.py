"""mem0's vector search, with a local embedder and no extraction. Run by mem0's own Python.

Reads `notes`, `questions` and a `folder` as JSON, and prints the median search time in seconds.
"""

import json
import os
import sys
import uuid
from hashlib import md5

from speed_notes import typical

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def main(notes: list[str], questions: list[str], folder: str) -> None:
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
    from mem0 import Memory

    store = {"path": f"{folder}/vectors", "embedding_model_dims": 384}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": EMBEDDER}},
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "dummy"}},  # never called
        }
    )
    # `add` takes minutes for them all, and only search is timed: the rest copy the first's shape.
    first, *rest = notes
    added = memory.add(first, user_id="owner", infer=False)["results"][0]
    shape = memory.vector_store.get(added["id"]).payload
    memory.vector_store.insert(
        vectors=memory.embedding_model.model.encode(rest).tolist(),
        payloads=[shape | {"data": note, "hash": md5(note.encode()).hexdigest()} for note in rest],
        ids=[str(uuid.uuid4()) for _ in rest],
    )

    def search(question: str) -> None:
        assert memory.search(question, filters={"user_id": "owner"}, top_k=10)["results"]

    print(typical(search, questions))


if __name__ == "__main__":
    main(**json.load(sys.stdin))
