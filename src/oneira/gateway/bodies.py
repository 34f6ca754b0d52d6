"""The limits on a request's body. They are checked before it is parsed, which takes the memory."""

import re
from itertools import accumulate

from starlette.requests import Request

from oneira.errors import TooLargeError

MAX_BYTES = 32_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 100

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEPS = dict(zip(b"[{,}]", (1, 1, 0, -1, -1), strict=True))  # in depth
_OTHER_BYTES = bytes(set(range(256)).difference(_STEPS))


async def read(request: Request) -> bytes:
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    if declared <= MAX_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                break
        else:
            return _checked(bytes(body))
    raise TooLargeError(f"the body is larger than the limit of {MAX_BYTES:,} bytes")


def _checked(body: bytes) -> bytes:
    bare, strings = _STRING.subn(b"", body, 2 * MAX_VALUES + 1)  # a value may have a key
    marks = bare.translate(None, _OTHER_BYTES)
    if strings > 2 * MAX_VALUES or sum(map(marks.count, b"[{,")) > MAX_VALUES:
        raise TooLargeError(f"the body holds more than the limit of {MAX_VALUES:,} JSON values")
    if max(accumulate(map(_STEPS.__getitem__, marks[: 2 * MAX_VALUES])), default=0) > MAX_DEPTH:
        raise TooLargeError(f"the body is nested deeper than the limit of {MAX_DEPTH} levels")
    return body
