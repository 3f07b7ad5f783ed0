"""Resource limits, each well above what real programs need. Exceeding one raises an error that states it."""

from isa_sim.support.errors import Error

MAX_FILE_BYTES = 8 << 20
MAX_NESTING_DEPTH = 100  # for brackets, scopes, expressions and calls
MAX_PORT_ELEMENTS = 1 << 28
MAX_LISTED_ELEMENTS = 1 << 20  # of a variable, a range, or a port in any command but `run`
MAX_REGISTERS = 1 << 20  # per declaration
MAX_VALUE_BITS = 16_384  # for any number in a claim or an instruction body; a product of three f64 fits
MAX_EVALUATION_STEPS = 200_000  # per element of a claim, or per instruction body
MAX_CLAIM_ELEMENTS = 1 << 16
MAX_UNROLLED_STEPS = 100_000  # instructions executed symbolically in a proof
MAX_SYMBOLIC_THREADS = 1 << 17  # in a launch that is executed symbolically
MAX_RUN_STEPS = 1 << 24  # instructions executed by `run`
MAX_RUN_BYTES = (1 << 31) - 1024  # in one row; the offsets of the bytes and of their taint masks have 32 bits
MAX_ACCESS_HISTORY = 1 << 25  # recorded accesses of one block between two barriers
MAX_PENDING_ACCESSES = 1 << 15  # words of one thread's asynchronous copies
COMPILE_TIMEOUT_SECONDS = 900  # per invocation of nvcc
MAX_RECORDING_BYTES = 1 << 28  # after decompression

_MAX_PRINTED_COUNT = 10**18


def check_limit(count: int, limit: int, description: str) -> None:
    """Raise an `Error` if `count` exceeds `limit`. `description` is a plural noun for what is counted."""
    if count > limit:
        # Callers stop counting at the limit, so `count` is only a lower bound.
        raise Error(
            f"too many {description}: the limit is {limit:,}, got at least {min(count, _MAX_PRINTED_COUNT):,}"
        )
