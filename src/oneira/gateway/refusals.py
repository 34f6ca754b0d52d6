"""Every error as JSON, in the shape that OpenAI's clients read."""

import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from oneira.errors import InputError, NotFoundError, OneiraError, TooLargeError
from oneira.redaction import redact

log = logging.getLogger("oneira")

_STATUSES = {TooLargeError: 413, NotFoundError: 404, InputError: 400, OneiraError: 503}


@dataclass
class Cause:
    message: str
    type: str


@dataclass
class Refusal:
    error: Cause


def refusal(error: Exception) -> Response:
    status, message = _explain(error)
    kind = HTTPStatus(status).phrase.lower().replace(" ", "_")
    body = json.dumps(asdict(Refusal(Cause(message, kind))))
    headers = error.headers if isinstance(error, HTTPException) else None
    return Response(body, status, headers, "application/json")


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, redact(error.detail)
    if isinstance(error, RequestValidationError):
        return 400, redact(_faults(error.errors()[:5]))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, redact(str(error))
    log.error("a request failed", exc_info=error)
    return 500, "oneira failed unexpectedly; the gateway's log says where"


def _faults(found: Iterable[Any]) -> str:
    """Validation errors by field, without the values: those are private, and may be huge."""

    def one(fault: Any) -> str:
        if fault["type"] == "json_invalid":
            return f"the body is not JSON: {fault['ctx']['error']} at character {fault['loc'][1]}"
        place = ".".join(str(part)[:100] for part in fault["loc"][1:]) or "the body"
        unknown = fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        return f"{place}: {'Unknown field' if unknown else fault['msg']}"

    return "; ".join(map(one, found))
