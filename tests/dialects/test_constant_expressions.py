"""The shared constant folder applies each language's precedence, width and signedness rules."""

import pytest

import isa_sim
from isa_sim.dialects.constant_expressions import (
    GNU_PRECEDENCE,
    GNU_RULES,
    INT64,
    UINT64,
    DigitLimits,
    Integer,
    IntegerRules,
    IntegerType,
    parse_integer_literal,
    reduce_operator_chain,
)

INT32, UINT32 = IntegerType(32, is_signed=True), IntegerType(32, is_signed=False)
WRAPPING_RULES = IntegerRules()
CHECKED_RULES = IntegerRules(rejects_signed_overflow=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0", 0), ("0XfF", 255), ("0b11", 3), ("017", 15), ("99", 99)]
    + [(text, None) for text in ("", "0x", "08", "1u", "0x100", "0b100", "0100", "100")],
)
def test_literal_is_parsed_only_within_digit_limits(text, expected):
    assert parse_integer_literal(text, DigitLimits(2, 2, 2, 2)) == expected


def test_chain_is_reduced_by_precedence_then_left_to_right():
    result = reduce_operator_chain("abcde", ["-", "-", "|", "<<"], GNU_PRECEDENCE, "({}{}{})".format)
    assert result == "((a-b)-(c|(d<<e)))"


@pytest.mark.parametrize(
    ("rules", "left", "symbol", "right", "expected"),
    [
        (WRAPPING_RULES, Integer(-1), ">>", Integer(60, UINT64), Integer(-1)),
        (GNU_RULES, Integer(-1), ">>", Integer(60), Integer(15)),
        (GNU_RULES, Integer(-7), "%", Integer(4), Integer(-3)),
        (IntegerRules(unsigned_operators=("%",)), Integer(-7), "%", Integer(4), Integer(1, UINT64)),
        (WRAPPING_RULES, Integer(-(2**63)), "/", Integer(-1), Integer(-(2**63))),
        (CHECKED_RULES, Integer(-1, INT32), "<", Integer(0, UINT32), Integer(0)),
        (CHECKED_RULES, Integer(-1, INT64), "<", Integer(0, UINT32), Integer(1)),
        (CHECKED_RULES, Integer(0, UINT32), "-", Integer(1, INT32), Integer(2**32 - 1, UINT32)),
        (CHECKED_RULES, Integer(1, INT32), "<<", Integer(31), Integer(-(2**31), INT32)),
    ],
)
def test_binary_operator_follows_integer_rules(rules, left, symbol, right, expected):
    assert rules.fold_binary(symbol, left, right) == expected


@pytest.mark.parametrize(
    ("left", "symbol", "right", "message"),
    [
        (1, "%", 0, "division by zero"),
        (1, "<<", 32, "shift by 32 .*from 0 to 31"),
        (2**31 - 1, "+", 1, "signed overflow"),
        (-(2**31), "%", -1, "signed overflow"),
    ],
)
def test_undefined_operation_is_rejected(left, symbol, right, message):
    with pytest.raises(isa_sim.Error, match=message):
        CHECKED_RULES.fold_binary(symbol, Integer(left, INT32), Integer(right, INT32))
