"""Calling the API that API_URL names."""

import json
import os
from urllib.request import ProxyHandler, Request, build_opener

API_URL = os.environ.get("API_URL", "http://127.0.0.1:8000")


def call(path, document=None):
    """GET, or POST if there is a document."""
    body = None if document is None else json.dumps(document).encode()
    request = Request(API_URL + path, body, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
        return json.load(response)
