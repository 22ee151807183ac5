"""Requests for the same thing share one task, which is dropped when the last of them has gone."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from freqlab.server.tasks import Dropped, Task

MOST_TASKS, MOST_FOR_A_VISITOR = 400, 24
DROPPED = b""  # No answer: a browser that is still there asks again.
FAILED = b'{"error":"The server could not do that.","again":true}'

_STATUS_SECONDS = 0.4
_STREAM_HEADERS = [
    (b"content-type", b"application/x-ndjson"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # Or nginx would hold each line back.
]


@dataclass(frozen=True)
class Wish:
    key: Hashable
    work: Callable[[], bytes]
    visitor: str
    owner: str
    linger: float = 0  # Seconds that it outlives its requests, so that one cut off can come back.


@dataclass
class _Shared:
    task: Task
    result: asyncio.Future[bytes]
    listeners: list[str]
    ending: asyncio.TimerHandle | None = None


_shared: dict[Hashable, _Shared] = {}  # Only the event loop touches this.


def has_room_for(wish: Wish) -> bool:
    busy = [x for x in _shared.values() if not x.result.done()]
    own = sum(wish.visitor in x.task.ticket.visitors for x in busy)
    return wish.key in _shared or (len(busy) < MOST_TASKS and own < MOST_FOR_A_VISITOR)


def drop(key: Hashable) -> None:
    if shared := _shared.pop(key, None):
        shared.task.dropped = True


def drop_all() -> None:
    for key in list(_shared):
        drop(key)


@contextmanager
def listening(wish: Wish) -> Iterator[_Shared]:
    shared = _shared.get(wish.key) or _shared.setdefault(wish.key, _start(wish))
    if shared.ending:
        shared.ending.cancel()
    shared.listeners.append(wish.visitor)
    shared.task.ticket.visitors = tuple(set(shared.listeners))
    try:
        yield shared
    finally:
        shared.listeners.remove(wish.visitor)
        if not shared.listeners and _shared.get(wish.key) is shared:
            loop = asyncio.get_running_loop()
            shared.ending = loop.call_later(wish.linger, drop, wish.key)


def _start(wish: Wish) -> _Shared:
    loop, task = asyncio.get_running_loop(), Task(wish.visitor, wish.owner)
    result: asyncio.Future[bytes] = loop.create_future()

    def run() -> None:
        try:
            answer = task.run(wish.work)
        except Dropped:
            answer = DROPPED
        except (Exception, SystemExit):  # Its text may hold the server's paths.
            logging.getLogger(__name__).exception("A request failed.")
            answer = FAILED
        with suppress(RuntimeError):  # The server has stopped.
            loop.call_soon_threadsafe(result.set_result, answer)

    threading.Thread(target=run, name="task", daemon=False).start()
    return _Shared(task, result, [])


class Progress(Response):
    """Lines of JSON: the task's status now and then, and last its answer.

    The lines also show the browser, and any proxy, that the request is alive.
    """

    def __init__(self, wish: Wish) -> None:
        self.wish = wish

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def say(line: bytes, more: bool) -> None:
            await send({"type": "http.response.body", "body": line + b"\n", "more_body": more})

        gone = asyncio.ensure_future(receive())  # The body has been read, so this is the end.
        with listening(self.wish) as shared:
            try:
                start = {"status": 200, "headers": list(_STREAM_HEADERS)}
                await send({"type": "http.response.start", **start})
                either: list[asyncio.Future] = [gone, shared.result]
                while True:
                    await asyncio.wait(
                        either, timeout=_STATUS_SECONDS, return_when=asyncio.FIRST_COMPLETED
                    )
                    if gone.done():
                        return
                    if shared.result.done():
                        return await say(shared.result.result(), more=False)
                    await say(json.dumps({"status": shared.task.status()}).encode(), more=True)
            finally:
                gone.cancel()
