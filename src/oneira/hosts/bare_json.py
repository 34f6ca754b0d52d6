"""`json`'s two C functions. The package around them imports `re`, a third of a hook's time."""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Defaults:
    strict, object_hook, object_pairs_hook = True, None, None
    parse_int, parse_float, parse_constant = int, float, float


def loads(data: bytes) -> Any:
    text = data.decode("utf-8-sig", "replace").strip()
    try:
        return _json.make_scanner(_Defaults)(text, 0)[0]  # type: ignore[arg-type]
    except StopIteration, SystemError:  # its own error lives in the package
        raise ValueError("that is not JSON") from None


def dumps(value: object) -> str:
    quote = _json.encode_basestring_ascii
    return "".join(
        _json.make_encoder(None, str, quote, None, ":", ",", False, False, True)(value, 0)
    )
