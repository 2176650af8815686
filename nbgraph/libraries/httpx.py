"""HTTPX: a request changes its client only by the cookies that it brings."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values.connections import Watch
from nbgraph.values.walk import Walk

library = Library("httpx")


@library.reduces("BaseClient")
def reduce_client(client: Any, walk: Walk) -> Any:
    cookies = sorted((each.domain, each.name, each.value) for each in client.cookies.jar)
    settings = client.headers.raw, client.params, client.base_url, client.timeout, client.auth, client.is_closed
    return walk.give_up(
        client, outside=True, watch=Watch.unless(repr((cookies, settings)), "event_hooks", is_remote=True)
    )
