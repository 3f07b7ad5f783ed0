"""Times proofs about blocks at three sizes, beside the same obligations given straight to z3."""

import argparse
import math
import multiprocessing
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from block_programs import QUANTIZERS, build_maximum, build_quantizer
from measurement import ISA_SIM, format_duration, print_header, print_row

import isa_sim
from isa_sim.backends.smt.smtlib import to_smtlib
from isa_sim.claims.obligations import build_claim_evaluator, evaluate_elements
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

ELEMENT_COUNTS = (32, 320, 3200)
VERIFY_TIMEOUT_SECONDS = 300
Z3_TIMEOUT_SECONDS = 60
Z3_MEMORY_MEGABYTES = 4096


def build_blocked_quantizer(quantizer, count):
    """Return `quantizer` for `count` elements. Its blocks are shortened if they do not divide `count`."""
    return build_quantizer(quantizer, count, math.gcd(count, quantizer.block_size))


PROGRAM_BUILDERS = {"Maximum of f32": build_maximum} | {
    name: partial(build_blocked_quantizer, quantizer) for name, quantizer in QUANTIZERS.items()
}


def time_verification(text):
    """Return the wall time of `isa-sim verify` for the program `text`, or its verdict if it is not proved."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "block.ptx")
        path.write_text(text)
        start_time = time.perf_counter()
        command = [*ISA_SIM, "verify", str(path), "--timeout", str(VERIFY_TIMEOUT_SECONDS)]
        result = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - start_time
    if result.returncode:
        assert "undecided" in result.stdout, result.stdout + result.stderr
        return f"undecided after {format_duration(seconds)}"
    return format_duration(seconds)


def format_obligation(text):
    """Return SMT-LIB that asserts the assumptions of the program `text`, and that a claim element is false.

    The graph has only the local simplifications of the IR's constructors.
    """
    bindings = isa_sim.assemble(text).bindings
    verification = Verification("block", bindings, Options(timeout=VERIFY_TIMEOUT_SECONDS))
    evaluator = build_claim_evaluator(bindings, verification.execute_symbolically())
    failures = [
        element.failure_condition
        for clause in bindings.clauses.get_by_kind("expect")
        for element in evaluate_elements(clause, evaluator)
    ]
    declarations, terms, _ = to_smtlib([*failures, *verification.assumptions])
    failure_terms, assumption_terms = " ".join(terms[: len(failures)]), " ".join(terms[len(failures) :])
    return f"{declarations}\n(assert (and true {assumption_terms}))\n(assert (or false {failure_terms}))"


def solve_obligation(text, connection):
    """Send None to `connection` when z3 starts on the obligation of `text`, and then z3's answer."""
    import z3

    script = format_obligation(text)
    z3.set_param("memory_max_size", Z3_MEMORY_MEGABYTES)
    solver = z3.SolverFor("QF_BV")
    connection.send(None)
    try:
        solver.from_string(script)
        status = solver.check()
        connection.send(solver.reason_unknown() if status == z3.unknown else str(status))
    except z3.Z3Exception as error:
        connection.send(str(error))


def time_z3(text, timeout_seconds):
    """Return the time that z3 takes to parse and prove the obligation of `text`, or why it did not.

    z3 runs in another process, because it can overrun its own timeout on a large formula.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=solve_obligation, args=(text, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()
        start_time = time.perf_counter()
        if not receiver.poll(timeout_seconds):
            return f"over {timeout_seconds:g} s"
        answer, duration = receiver.recv(), format_duration(time.perf_counter() - start_time)
    except EOFError:
        process.join()
        return f"exit code {process.exitcode}"
    finally:
        process.kill()
        process.join()
    assert answer != "sat", "z3 refutes the claim"
    return duration if answer == "unsat" else f"{answer} after {duration}"


def benchmark_block_proofs(element_counts=ELEMENT_COUNTS, z3_timeout_seconds=Z3_TIMEOUT_SECONDS):
    print_header("Proof", "Elements", "`isa-sim verify`", "z3 alone")
    for name, build_program in PROGRAM_BUILDERS.items():
        for count in element_counts:
            text = build_program(count)
            print_row(name, f"{count:,}", time_verification(text), time_z3(text, z3_timeout_seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, nargs="+", default=ELEMENT_COUNTS, help="even element counts")
    parser.add_argument("--z3-timeout", type=float, default=Z3_TIMEOUT_SECONDS, help="in seconds")
    arguments = parser.parse_args()
    benchmark_block_proofs(arguments.elements, arguments.z3_timeout)
