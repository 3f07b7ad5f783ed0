"""A straight-line IR of operations on 32-bit words, which the interpreter and the compiled kernels share."""

from collections.abc import Iterable
from typing import NamedTuple

from isa_sim.support.deadline import poll_deadline

WORD_MASK = 0xFFFF_FFFF
Word = int  # the index of the operation that defines the word


class WordOp(NamedTuple):
    """An operation that defines one word."""

    name: str
    args: tuple[Word, ...] = ()
    immediates: tuple[int, ...] = ()


_COMMUTATIVE_OPS = {"add", "mul", "mulhi", "and", "or", "xor", "eq"}
_RIGHT_IDENTITIES = {
    "add": 0,
    "sub": 0,
    "or": 0,
    "xor": 0,
    "shl": 0,
    "shr": 0,
    "sar": 0,
    "mul": 1,
    "and": WORD_MASK,
}
_ZEROING_RIGHT_OPERANDS = {"mul": (0,), "and": (0,), "mulhi": (0, 1), "ult": (0,)}


class WordBuilder:
    """Builds a word program, with common subexpression elimination and algebraic simplification."""

    def __init__(self) -> None:
        self.ops: list[WordOp] = []
        self._word_by_op: dict[WordOp, Word] = {}
        self._constants: dict[Word, int] = {}
        self.zero = self.add_constant(0)

    def add_leaf(self, name: str, *immediates: int) -> Word:
        return self.intern_op(WordOp(name, (), immediates))

    def intern_op(self, op: WordOp) -> Word:
        """Return the word that `op` defines, and append `op` unless the program already contains it."""
        if op not in self._word_by_op:
            self._word_by_op[op] = len(self.ops)
            self.ops.append(op)
            poll_deadline(len(self.ops))
        return self._word_by_op[op]

    def add_constant(self, value: int) -> Word:
        word = self.add_leaf("const", value & WORD_MASK)
        self._constants[word] = value & WORD_MASK
        return word

    def __call__(self, name: str, *args: Word) -> Word:
        """Return the word for the primitive `name` applied to `args`, after simplification."""
        if name in _COMMUTATIVE_OPS and args[0] in self._constants:
            args = args[::-1]
        if len(args) == 2 and (constant := self._constants.get(args[1])) is not None:
            if _RIGHT_IDENTITIES.get(name) == constant:
                return args[0]
            if constant in _ZEROING_RIGHT_OPERANDS.get(name, ()):
                return self.zero
        if name in ("shl", "shr", "sar") and args[0] == self.zero:
            return self.zero
        if name == "select" and args[1] == args[2]:
            return args[1]
        return self.intern_op(WordOp(name, args))

    def find_live_words(self, roots: Iterable[Word]) -> list[Word]:
        """Return `roots` and the words that they depend on, in definition order."""
        live_words, worklist = set(), list(roots)
        while worklist:
            if (word := worklist.pop()) not in live_words:
                live_words.add(word)
                poll_deadline(len(live_words))
                worklist += self.ops[word].args
        return sorted(live_words)
