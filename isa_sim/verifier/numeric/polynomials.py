"""Polynomials with rational coefficients and integer exponents, whose variables are called atoms."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache, reduce
from operator import add

from isa_sim.verifier.numeric.intervals import FALSE, TRUE, Interval, enclose_number


@dataclass(frozen=True)
class Atom:
    """A finite real-valued function of the inputs, which `key` identifies.

    Atoms with a higher `priority` are factored out first. Only a non-negative atom may have a negative
    exponent.
    """

    key: Hashable
    priority: tuple[int, int] = field(compare=False)
    is_nonnegative: bool = True


type Monomial = frozenset[tuple[Atom, int]]  # each atom with its nonzero exponent
type Polynomial = frozenset[tuple[Monomial, Fraction]]  # each monomial with its nonzero coefficient


def _collect_terms(terms: Iterable[tuple[Monomial, Fraction]]) -> Polynomial:
    coefficients: dict[Monomial, Fraction] = defaultdict(Fraction)
    for monomial, coefficient in terms:
        coefficients[monomial] += coefficient
    return frozenset(term for term in coefficients.items() if term[1])


def _multiply_monomials(a: Monomial, b: Monomial) -> Monomial:
    exponents = Counter(dict(a))
    exponents.update(dict(b))
    return frozenset(factor for factor in exponents.items() if factor[1])


def from_constant(value: Fraction | int) -> Polynomial:
    return _collect_terms([(frozenset(), Fraction(value))])


def from_atom(atom: Atom) -> Polynomial:
    return frozenset([(frozenset([(atom, 1)]), Fraction(1))])


@lru_cache(4096)
def add_polynomials(a: Polynomial, b: Polynomial) -> Polynomial:
    return _collect_terms([*a, *b])


@lru_cache(4096)
def multiply_polynomials(a: Polynomial, b: Polynomial) -> Polynomial:
    return _collect_terms(
        (_multiply_monomials(left[0], right[0]), left[1] * right[1]) for left in a for right in b
    )


@lru_cache(4096)
def negate_polynomial(a: Polynomial) -> Polynomial:
    return multiply_polynomials(a, from_constant(-1))


def invert_polynomial(a: Polynomial) -> Polynomial | None:
    """Return `1 / a`, or None unless `a` is a single term of non-negative atoms."""
    if len(a) != 1:
        return None
    ((monomial, coefficient),) = a
    if not all(atom.is_nonnegative for atom, _ in monomial):
        return None
    return frozenset([(frozenset((atom, -exponent) for atom, exponent in monomial), 1 / coefficient)])


@lru_cache(4096)
def substitute_atom(polynomial: Polynomial, atom: Atom, value: Polynomial) -> Polynomial:
    """Return `polynomial` with each positive power of `atom` replaced by that power of `value`."""
    terms: list[tuple[Monomial, Fraction]] = []
    for monomial, coefficient in polynomial:
        exponent = max(0, dict(monomial).get(atom, 0))
        cofactor = frozenset([(monomial - {(atom, exponent)}, coefficient)])
        terms += reduce(multiply_polynomials, [value] * exponent, cofactor)
    return _collect_terms(terms)


@lru_cache(4096)
def _factor_polynomial(polynomial: Polynomial) -> tuple[Atom, dict[int, Polynomial]] | None:
    """Return the atom with the highest priority and the cofactor of each of its powers, if there is one."""
    atoms = [atom for monomial, _ in polynomial for atom, _ in monomial]
    if not atoms:
        return None
    atom = max(atoms, key=lambda item: item.priority)
    cofactors = defaultdict(list)
    for monomial, coefficient in polynomial:
        exponent = dict(monomial).get(atom, 0)
        cofactors[exponent].append((monomial - {(atom, exponent)}, coefficient))
    return atom, {exponent: frozenset(terms) for exponent, terms in sorted(cofactors.items())}


class PolynomialEvaluator:
    """Bounds polynomials in factored form, from the intervals of their atoms."""

    def __init__(self) -> None:
        self._atom_bounds: dict[Atom, Callable[[], Interval]] = {}
        self._sums: dict[Atom, Polynomial] = {}
        self._powers: dict[tuple[Atom, int], Interval] = {}
        self._values: dict[Polynomial, Interval] = {}

    def define_atom(self, atom: Atom, bound_atom: Callable[[], Interval]) -> Polynomial:
        """Return `atom` as a polynomial. `bound_atom` is called when its interval is first needed."""
        self._atom_bounds.setdefault(atom, bound_atom)
        return from_atom(atom)

    def define_sum(self, value: Polynomial, priority: tuple[int, int]) -> Polynomial:
        """Return an atom that equals `value` wherever that is not negative."""
        atom = Atom(value, priority)
        self._sums[atom] = value
        return self.define_atom(atom, lambda: self.bound_nonnegative(value))

    def bound_nonnegative(self, polynomial: Polynomial) -> Interval:
        """Return the interval of `polynomial` wherever it is not negative."""
        return self.bound_polynomial(polynomial).maximum(FALSE)

    def bound_with_sums(self, polynomial: Polynomial) -> Interval:
        """Return the interval of `polynomial`, narrowed by also expanding the atoms of `define_sum`."""
        expanded = polynomial
        for atom, value in self._sums.items():
            expanded = substitute_atom(expanded, atom, value)
        return self.bound_polynomial(polynomial).intersect(self.bound_polynomial(expanded))

    def bound_polynomial(self, polynomial: Polynomial) -> Interval:
        if polynomial not in self._values:
            negated = self._values.get(negate_polynomial(polynomial))
            self._values[polynomial] = -negated if negated else self._bound_factors(polynomial)
        return self._values[polynomial]

    def _bound_factors(self, polynomial: Polynomial) -> Interval:
        if not (factors := _factor_polynomial(polynomial)):
            return enclose_number(sum(coefficient for _, coefficient in polynomial))
        atom, cofactors = factors
        terms = []
        for exponent, cofactor in cofactors.items():
            term = self.bound_polynomial(cofactor)
            if exponent:
                power = self._bound_power(atom, exponent)
                term = power if term is TRUE else term * power
            terms.append(term)
        return reduce(add, terms)

    def _bound_power(self, atom: Atom, exponent: int) -> Interval:
        if (atom, exponent) not in self._powers:
            if exponent < 0:
                power = self._bound_power(atom, -exponent).compute_reciprocal()
            elif exponent == 1:
                power = self._atom_bounds[atom]()
            else:
                power = self._bound_power(atom, exponent - 1) * self._bound_power(atom, 1)
            self._powers[atom, exponent] = power
        return self._powers[atom, exponent]
