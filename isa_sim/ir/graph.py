"""Hash-consed nodes and graph traversal. Structurally equal expressions are the same object."""

import itertools
import threading
import zlib
from collections.abc import Container, Hashable, Iterable
from functools import cache
from typing import Any
from weakref import ref

from isa_sim.support.deadline import check_deadline


class Node:
    """The operation `op` applied to the nodes `args`, with the constant attributes `data`."""

    __slots__ = (
        "__weakref__",
        "args",
        "data",
        "has_lanes",
        "lane_read_depth",
        "op",
        "serial",
        "structural_hash",
    )
    op: str
    args: tuple[Any, ...]  # `op` determines the subclass of each argument
    data: Hashable  # `op` determines the type; read it with `get_data` or a property of the subclass
    structural_hash: int  # independent of the names of variables
    serial: int  # greater than the serial of every argument
    has_lanes: bool  # whether a `lane` or `from_lane` node is reachable
    lane_read_depth: int  # the most `from_lane` nodes on any path from this node

    def __repr__(self) -> str:
        return f"<{self.op} #{self.serial}{'' if self.data is None else f' {self.data}'}>"

    def __bool__(self) -> bool:
        raise TypeError(f"IR node {self!r} is symbolic and cannot be converted to bool")

    def get_data[T](self, data_type: type[T]) -> T:
        """Return `data`, which must be an instance of `data_type`."""
        data = self.data
        assert isinstance(data, data_type), self
        return data


NodeKey = tuple[str, tuple[Node, ...], Hashable]  # the `op`, `args` and `data` of a node

_MIN_PURGE_SIZE = 1 << 14
# Dead references are purged in batches, because a callback for each one would double the cost of a node.
_interned_nodes: dict[NodeKey, ref[Any]] = {}
_purge_size = _MIN_PURGE_SIZE  # the size of `_interned_nodes` that triggers the next purge
_serial_counter = itertools.count()
_intern_lock = threading.Lock()


@cache
def _hash_operation(op: str) -> int:
    """Return a hash of `op` that, unlike `hash`, is the same in every process."""
    return zlib.crc32(op.encode())


def _purge_dead_nodes() -> None:
    """Remove the entries of dead nodes, newest first, since a key keeps its node's arguments alive."""
    global _purge_size
    entries = list(_interned_nodes.items())
    while entries:
        key, reference = entries.pop()
        if reference() is None:
            del _interned_nodes[key]
    _purge_size = max(_MIN_PURGE_SIZE, 2 * len(_interned_nodes))


def find_node(key: NodeKey) -> Any:
    """Return the existing node with `key`, or None."""
    reference = _interned_nodes.get(key)
    return None if reference is None else reference()


def intern_node[N: Node](node: N, key: NodeKey, hash_salt: int) -> N:
    """Initialize the new `node` from `key` and return it, or return the existing node with `key`.

    The structural hash includes `hash_salt` instead of `data`, so that it is independent of variable names.
    """
    node.op, node.args, node.data = op, args, _ = key
    node.serial = serial = next(_serial_counter)
    if serial & 1023 == 1023:  # `poll_deadline`, without the cost of a call
        check_deadline()
    hashes: tuple[int, ...] = (_hash_operation(op), hash_salt)
    has_lanes, lane_read_depth = op in {"lane", "from_lane"}, 0
    for arg in args:
        hashes += (arg.structural_hash,)
        if arg.has_lanes:
            has_lanes, lane_read_depth = True, max(lane_read_depth, arg.lane_read_depth)
    node.structural_hash = hash(hashes)
    node.has_lanes, node.lane_read_depth = has_lanes, lane_read_depth + (op == "from_lane")
    reference = ref(node)
    with _intern_lock:
        if (previous := _interned_nodes.setdefault(key, reference)) is not reference:
            if (existing := previous()) is not None:
                return existing  # type: ignore[no-any-return]
            _interned_nodes[key] = reference
        elif len(_interned_nodes) > _purge_size:
            _purge_dead_nodes()
    return node


def order_operands[N: Node](a: N, b: N) -> tuple[N, N]:
    """Return `a` and `b` in the canonical order of a commutative operation, with a constant last."""
    if (a.op == "const") != (b.op == "const"):
        is_sorted = b.op == "const"
    elif a.structural_hash != b.structural_hash:
        is_sorted = a.structural_hash < b.structural_hash
    else:
        is_sorted = a.serial <= b.serial
    return (a, b) if is_sorted else (b, a)


def sort_topologically(roots: Iterable[Node], excluded: Container[Node] = ()) -> list[Any]:
    """Return the nodes that are reachable from `roots`, arguments first, without entering `excluded`."""
    check_deadline()
    order: list[Node] = []
    visited: set[Node] = set()
    path: list[Node] = []  # the nodes whose arguments are being visited
    iterators = [iter(roots)]
    while iterators:
        for node in iterators[-1]:
            if node not in visited and node not in excluded:
                visited.add(node)
                if node.args:
                    path.append(node)
                    iterators.append(iter(node.args))
                    break
                order.append(node)
        else:
            iterators.pop()
            if path:
                order.append(path.pop())
    return order
