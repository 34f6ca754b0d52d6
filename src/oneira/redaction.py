"""Secrets of a known shape. Nothing is guessed by entropy, so a commit hash is kept."""

import re

REDACTED = "[redacted]"

_PROVIDER_KEYS = [
    r"sk-(?=[\w-]{0,200}[A-Z\d])[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_(?:live|test)_\w{16,}",  # Stripe
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}|xapp-[\w-]{20,}",  # Slack
    r"(?:AKIA|ASIA)[A-Z\d]{16}",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:hf|gsk|npm|r8|whsec|shpat|dop_v1|oneira)_[A-Za-z\d]{24,}",
    r"(?:xai|pplx)-[A-Za-z\d]{30,}|pypi-AgE[\w-]{30,}|SG\.[\w-]{20,}\.[\w-]{20,}",
    r"eyJ[\w-]{8,1000}+\.eyJ[\w-]{8,}\.[\w-]{8,}",  # a JSON Web Token
]
_KEY = re.compile(rf"(?<![A-Za-z\d])(?:{'|'.join(_PROVIDER_KEYS)})", re.ASCII)
# A block that was pasted without its last line is redacted as far as its base64 runs.
_PEM = re.compile(
    r"-----BEGIN [A-Z\d ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----).){0,20000}-----END [A-Z\d ]{0,60}-----|(?:\s+[A-Za-z\d+/=]{16,})*)",
    re.DOTALL,
)
_URL_PASSWORD = re.compile(
    r"(?P<before>://[^\s:/]{0,200}:)(?:[^\s/]{1,500}|(?!\d*/)[^\s@]{1,500})(?=@)"
)


def redact(text: str, but_those_in: str = "") -> str:
    """Replace each secret in `text`. Line breaks are kept, so line numbers stay true."""

    def hide(secret: re.Match[str]) -> str:
        if secret[0] in but_those_in:
            return secret[0]
        return secret.groupdict().get("before", "") + REDACTED + "\n" * secret[0].count("\n")

    return _KEY.sub(hide, _URL_PASSWORD.sub(hide, _PEM.sub(hide, text)))
