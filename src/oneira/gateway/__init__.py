"""Memory over HTTP: the library's calls, an OpenAI-compatible endpoint and the control UI."""
