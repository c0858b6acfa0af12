"""Serves jobs to the Go tests, one per connection. The drivers package describes the protocol."""

import json
import select
import socketserver
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypedDict


class Job(TypedDict):
    role: str
    brokers: list[str]
    topic: str
    codec: str
    group: str
    protocol: str
    fromTime: int
    rack: str


class Header(TypedDict):
    key: str
    value: str


class Record(TypedDict):
    key: str | None
    value: str | None
    headers: list[Header] | None


def encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def decode(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def headers_of(record: Record) -> list[tuple[str, Any]]:
    return [(header["key"], header["value"].encode()) for header in record["headers"] or []]


class Session(socketserver.StreamRequestHandler):
    """One job's connection."""

    server: "Server"
    job: Job

    def handle(self) -> None:
        self.job = json.loads(self.rfile.readline())
        self.owned: list[int] = []
        try:
            self.server.roles[self.job["role"]](self)
        except Exception:
            self._emit({"error": traceback.format_exc()})
        else:
            self._emit({"done": True})

    def records(self) -> Iterator[Record]:
        return map(json.loads, self.rfile)

    def stopped(self) -> bool:
        """A consumer's input carries nothing but its end."""
        return bool(select.select([self.connection], [], [], 0)[0])

    def report_owned(self, partitions: Iterable[int]) -> None:
        if (owned := sorted(partitions)) != self.owned:
            self.owned = owned
            self._emit({"owned": owned})

    def report_record(
        self,
        position: tuple[int | None, int | None],
        timestamp: int,
        key: bytes | None,
        value: bytes | None,
        headers: Iterable[tuple[str, Any]],
    ) -> None:
        record = {
            "partition": position[0],
            "offset": position[1],
            "timestamp": timestamp,
            "key": decode(key),
            "value": decode(value),
            "headers": [{"key": name, "value": decode(data)} for name, data in headers],
        }
        self._emit({"record": record})

    def _emit(self, event: dict[str, object]) -> None:
        self.wfile.write(json.dumps(event).encode() + b"\n")


Role = Callable[[Session], None]


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, produce: Role, consume: Role) -> None:
        super().__init__(("127.0.0.1", 0), Session)
        self.roles = {"produce": produce, "consume": consume}

    def run(self) -> None:
        print(self.server_address[1], flush=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()
        sys.stdin.read()
