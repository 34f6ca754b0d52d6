"""Records what a hook or plugin could not hand to the gateway, after the host's turn has gone on.

It takes the home as its argument, and the body of a `/v1/record` on standard input.
"""

import json
import sys
from datetime import UTC, datetime

from oneira.errors import OneiraError
from oneira.memory import Memory
from oneira.messages import Message


def main() -> None:
    body = json.load(sys.stdin.buffer)
    try:
        messages = [
            Message(**message | {"at": datetime.fromtimestamp(message["at"], UTC)})
            for message in body["messages"]
        ]
        with Memory(sys.argv[1], agent=body["agent"], schedule=False) as memory:
            memory.record(body["session"], messages)
    except OneiraError as error:
        sys.exit(f"oneira: a message of {body['session']} was not recorded: {error}")


if __name__ == "__main__":
    main()
