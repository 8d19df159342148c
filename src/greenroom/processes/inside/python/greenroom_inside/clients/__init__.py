"""One module for each HTTP client. Each is imported only once the agent has imported that client."""

from __future__ import annotations

import os

from ..imports import patch_with


def watch() -> None:
    patch_with("httpx", "clients.httpx")
    patch_with("httpx2", "clients.httpx")
    patch_with("aiohttp.client", "clients.aiohttp")
    patch_with("urllib3", "clients.urllib3")
    patch_with("http.client", "clients.http_client")
    patch_with("botocore.auth", "clients.aws_signing")
    if "GREENROOM_OPENAI_UPSTREAM" in os.environ:
        patch_with("openai", "base_urls", "restore")
        patch_with("litellm", "base_urls", "restore")
        patch_with("langchain_openai.chat_models.base", "base_urls", "patch_langchain")
