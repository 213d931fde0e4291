"""The messages of src/ipc/protocol.h, and a stand-in for the hub that speaks them."""

import socket
import struct
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path

VERSION = 7
COLLECTOR, READER = 0, 1
HELLO = struct.Struct("=IIQII64s")
_HEADER = struct.Struct("=II")
_EVENT = struct.Struct("=qqQIIII")
_REPLY_START = struct.Struct("=64x2xQ")  # after its head and its rows' length, a varint
_KERNEL_OP = 1
_TIMEOUT_S = 20

Type = IntEnum(
    "Type",
    "HELLO REFUSAL STRING MODULE CODE STACK OP DEVICE STREAM THREAD FACT NOTICE STATE EVENTS "
    "OPEN_CALLS GAP ORDER QUERY REPLY ANNOTATION COST WISH",
    start=0,
)
State = IntEnum("State", "DORMANT TRACING YIELDED ENDED", start=0)
Wish = IntEnum("Wish", "TRACING_OFF TRACING_ON STACKS_OFF STACKS_ON WATCH SNAPSHOT", start=0)


def is_listening(path: Path) -> bool:
    """A socket's file is there a moment before it takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class Connection:
    """Either end. It keeps what a collector has said on it."""

    def __init__(self, peer: socket.socket) -> None:
        peer.settimeout(_TIMEOUT_S)
        self._peer, self._input = peer, peer.makefile("rb")
        self.hello: tuple[object, ...] = ()
        self.definitions: list[tuple[int, bytes]] = []
        self.states: list[int] = []
        self.gap_reasons: set[int] = set()
        self.kernel_correlations: list[int] = []

    @classmethod
    def to(cls, path: Path) -> "Connection":
        peer = socket.socket(socket.AF_UNIX)
        peer.connect(str(path))
        return cls(peer)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self._input.close()
        self._peer.close()

    def send(self, kind: int, payload: bytes, definition: int = 0) -> None:
        header = _HEADER.pack(len(payload), kind | definition << 8)
        self._peer.sendall(header + payload + bytes(-len(payload) % 8))

    def greet(self, role: int, version: int = VERSION) -> None:
        self.send(Type.HELLO, HELLO.pack(version, role, 1, 1, 0, b"stand-in"))

    def wish(self, wish: Wish) -> None:
        """As a reader."""
        self.send(Type.WISH, struct.pack("=I", wish))

    def count_kernels(self) -> int:
        """As a reader. A query of zeros asks for the status, which is far cheaper than a report."""
        self.send(Type.QUERY, bytes(2048))
        reply = self.receive()
        assert reply
        return int(_REPLY_START.unpack_from(reply[1])[0])

    def order(self, state: State) -> None:
        """Returns once the collector says that it is in that state."""
        self.send(Type.ORDER, struct.pack("=II", state == State.TRACING, 0))
        self.wait_for_state(state)

    def receive(self) -> tuple[int, bytes] | None:
        """None once the peer has hung up."""
        if not (header := self._input.read(_HEADER.size)):
            return None
        size, word = _HEADER.unpack(header)
        payload = self._input.read(size + -size % 8)[:size]
        self._note(word & 0xFF, word >> 8, payload)
        return word & 0xFF, payload

    def receive_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            assert self.receive(), "the peer hung up"

    def wait_for_state(self, state: State) -> None:
        self.receive_until(lambda: self.states[-1:] == [state])

    def wait_for_kernels(self, count: int) -> None:
        self.receive_until(lambda: len(self.kernel_correlations) >= count)

    def _note(self, kind: int, definition: int, payload: bytes) -> None:
        if kind == Type.HELLO:
            self.hello = HELLO.unpack(payload)
        elif Type.STRING <= kind <= Type.NOTICE:
            assert definition == len(self.definitions) + 1
            self.definitions.append((kind, payload))
        elif kind == Type.STATE:
            self.states += struct.unpack("=I", payload)
        elif kind == Type.GAP:
            self.gap_reasons.add(struct.unpack_from("=qqQII", payload)[3])
        elif kind == Type.EVENTS:
            for *_, lane, op, stack, correlation in _EVENT.iter_unpack(payload):
                assert max(lane, op, stack) <= len(self.definitions), "used before it was defined"
                if struct.unpack_from("=I", self.definitions[op - 1][1]) == (_KERNEL_OP,):
                    self.kernel_correlations.append(correlation)


class StandInHub:
    def __init__(self, path: Path) -> None:
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(_TIMEOUT_S)
        self._path = path

    def listen(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        self.listener.bind(str(self._path))
        self.listener.listen()

    def accept(self) -> Connection:
        return Connection(self.listener.accept()[0])
