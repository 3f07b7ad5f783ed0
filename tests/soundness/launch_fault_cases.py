"""Pairs of a correct kernel and a defective one that differ in one place.

In a kernel's text, `<correct|defective>` marks that place. Wherever possible, the defective kernel still
satisfies the claim if its threads execute in lockstep, so that only the detection of the fault can refute it.
"""

import re
from typing import NamedTuple

import isa_sim

RARE_VALUE = 0xAB
# `own` and `peer` are the addresses of `words[t]` and `words[t ^ 1]`. The kernel stores `r` in `y[i]`.
_TEMPLATE = f"""\
.reg .b32 t, i, v, r, a, b, base, own, peer; .reg .b64 input, output, px, py, address;
.reg .pred p, q, first, rare, uniformly_rare; .shared .align 16 .b32 words[128];
mov.b32 t, %tid.x; mov.b32 i, %ctaid.x; mov.b32 a, %ntid.x; mad.lo.u32 i, i, a, t; setp.eq.u32 first, t, 0;
mad.wide.u32 px, i, 4, input; mad.wide.u32 py, i, 4, output; ld.global.b32 v, [px]; mov.b32 r, v;
ld.global.u8 a, [input]; setp.eq.u32 uniformly_rare, a, {RARE_VALUE};
ld.global.u8 a, [px]; setp.eq.u32 rare, a, {RARE_VALUE};
mov.b32 base, words; mad.lo.u32 own, t, 4, base; xor.b32 a, t, 1; mad.lo.u32 peer, a, 4, base;
BODY
st.global.b32 [py], r;
finish: ret;
"""
_ALTERNATIVES = re.compile(r"<([^<>|]*)\|([^<>|]*)>")
RACE, DIVERGENT, BAD_MASK, MISSING_WAIT = "data race", "divergent barrier", "bad mask", "missing wait"
ORDER = "depends on its order"  # an error, not a refutation
UNSPECIFIED = "unspecified"  # no fault: the output depends on an unspecified value


class FaultCase(NamedTuple):
    """The defective kernel has `outcome` where `x[0]` is `RARE_VALUE` and `x[i]` is `i` elsewhere."""

    outcome: str
    body: str
    expected: str = "x[i]"
    block_size: int = 4
    block_count: int = 1

    def assemble_kernel(self, is_defective):
        body = _ALTERNATIVES.sub(lambda match: match[1 + is_defective], self.body)
        thread_count = self.block_size * self.block_count
        return isa_sim.assemble(
            _TEMPLATE.replace("BODY", re.sub(r";\s+", ";\n", body)),
            target="sm_90",
            launch=f"grid={self.block_count} block={self.block_size}",
            in_=f"x: u32[{thread_count}] = [input]",
            out=f"y: u32[{thread_count}] = [output]",
            expect=f"y[i] == ({self.expected})",
        )


_STORE, _LOAD_PEER, _PEER = "st.shared.b32 [own], v;", "ld.shared.b32 r, [peer];", "x[i ^ 1]"
_COPY = "cp.async.ca.shared.global [own], [px], 4;"
_CLEAR = "st.shared.b32 [base], 0; bar.sync 0;"
_SECOND_WARP = "setp.ge.u32 p, t, 32;"

RACE_CASES = {
    "read_after_write": FaultCase(RACE, f"{_STORE} <bar.sync 0;|> {_LOAD_PEER}", _PEER),
    "write_after_read": FaultCase(
        RACE, f"{_STORE} bar.sync 0; {_LOAD_PEER} <bar.sync 0;|> st.shared.b32 [own], 0;", _PEER
    ),
    "different_values": FaultCase(RACE, "st.shared.b32 [base], <7|t>;"),
    "values_differ_for_one_input": FaultCase(RACE, "selp.b32 a, <7|8>, 7, rare; st.shared.b32 [base], a;"),
    "equal_sequences_of_values": FaultCase(
        RACE, "st.shared.b32 [base], 1; <bar.sync 0;|> st.shared.b32 [base], 2;"
    ),
    "load_between_equal_stores": FaultCase(
        RACE, "st.shared.b32 [base], 1; <bar.sync 0;|> ld.shared.b32 r, [base];", "1"
    ),
    "equal_fusable_results": FaultCase(
        RACE, "ld.global.b32 a, [<input|px>]; mul.f32 b, a, a; add.f32 b, b, a; st.shared.b32 [base], b;"
    ),
    "byte_of_word": FaultCase(
        RACE, "@first st.shared.b32 [base], 0x01020304; @!first st.shared.b8 [base+2], <2|3>;"
    ),
    "tail_of_vector": FaultCase(
        RACE, "@first st.shared.v4.b32 [base], {1, 2, 3, 4}; <bar.sync 0;|> ld.shared.u8 r, [base+12];", "4"
    ),
    "generic_alias": FaultCase(
        RACE,
        "cvt.u64.u32 address, own; cvta.shared.u64 address, address; st.b32 [address], v; "
        f"<bar.sync 0;|> {_LOAD_PEER}",
        _PEER,
    ),
    "volatile": FaultCase(
        RACE, "st.volatile.shared.b32 [own], v; <bar.warp.sync 15;|> ld.volatile.shared.b32 r, [peer];", _PEER
    ),
    "fence": FaultCase(RACE, f"{_STORE} <bar.sync 0|membar.cta>; {_LOAD_PEER}", _PEER),
    "shuffle": FaultCase(
        RACE, f"{_STORE} <bar.warp.sync|shfl.sync.idx.b32 a, v, 0, 31,> -1; {_LOAD_PEER}", _PEER
    ),
    "data_dependent_address": FaultCase(RACE, "selp.b32 a, <own|peer>, own, rare; st.shared.b32 [a], t;"),
    "data_dependent_index": FaultCase(
        RACE, "bfe.u32 a, v, 7, 1; mad.lo.u32 b, t, <2|1>, a; mad.lo.u32 a, b, 4, base; st.shared.b32 [a], t;"
    ),
    "data_dependent_branch": FaultCase(
        RACE, f"{_STORE} @!rare bra done; st.shared.b32 [<own|peer>], 0; done:"
    ),
    "barrier_skipped_uniformly": FaultCase(
        RACE,
        f"{_STORE} @uniformly_rare bra skip; bar.sync 0; bra done; skip: <bar.sync 0;|> done: {_LOAD_PEER}",
        _PEER,
    ),
    "barrier_predicated_uniformly": FaultCase(
        RACE, f"{_STORE} @!uniformly_rare bar.sync 0; <@uniformly_rare bar.sync 0;|> {_LOAD_PEER}", _PEER
    ),
    "next_loop_iteration": FaultCase(
        RACE,
        f"mov.b32 b, 0; loop: st.shared.b32 [own], r; bar.sync 0; {_LOAD_PEER} <bar.sync 0;|> "
        "add.u32 b, b, 1; setp.lt.u32 p, b, 2; @p bra loop;",
    ),
    "data_dependent_trip_count": FaultCase(
        RACE,
        f"selp.b32 b, 2, 1, uniformly_rare; loop: {_STORE} bar.sync 0; {_LOAD_PEER} <bar.sync 0;|> "
        "sub.u32 b, b, 1; setp.ne.u32 p, b, 0; @p bra loop;",
        _PEER,
    ),
    "other_warp": FaultCase(
        RACE, f"{_STORE} <bar.sync 0|bar.warp.sync -1>; ld.shared.b32 r, [base];", "x[0]", block_size=33
    ),
    "other_lane_group": FaultCase(
        RACE,
        f"and.b32 a, t, <2|1>; shl.b32 a, <3|5>, a; {_STORE} bar.warp.sync a; {_LOAD_PEER}",
        _PEER,
    ),
    "chain_of_lane_groups": FaultCase(
        RACE,
        "setp.lt.u32 p, t, 2; @first st.shared.b32 [base], 7; "
        "<@p bar.warp.sync 3;|> @!first bar.warp.sync 14; "
        "<|@p bar.warp.sync 3;> ld.shared.b32 r, [base];",
        "7",
    ),
    "store_after_arrive": FaultCase(
        RACE,
        f"{_SECOND_WARP} mov.b32 r, 7; <|@!p bar.arrive 1, 64;> @first st.shared.b32 [base], 7; "
        "<@!p bar.arrive 1, 64;|> @p bar.sync 1, 64; @p ld.shared.b32 r, [base];",
        "7",
        block_size=64,
    ),
    "load_after_arrive": FaultCase(
        RACE,
        f"{_SECOND_WARP} @first st.shared.b32 [base], 7; @!p bar.sync 1, 64; @p bar.<sync|arrive> 1, 64; "
        "ld.shared.b32 r, [base];",
        "7",
        block_size=64,
    ),
    "warp_outside_named_barrier": FaultCase(
        RACE,
        "setp.lt.u32 p, t, <96|64>; @first st.shared.b32 [base], 7; @p bar.sync 1, <96|64>; "
        "ld.shared.b32 r, [base];",
        "7",
        block_size=96,
    ),
    "load_before_exit": FaultCase(
        RACE,
        "@!first bra rest; ld.shared.b32 a, [<own|peer>]; st.global.b32 [py], r; bra finish; "
        f"rest: {_STORE} bar.sync 0;",
    ),
    "other_block": FaultCase(
        RACE, "st.global.b32 [py], v; bar.sync 0; @first ld.global.b32 a, [<py|output>];", block_count=2
    ),
    "stores_of_two_blocks": FaultCase(
        RACE, "@first st.global.b32 [<py|output>], i; bar.sync 0;", block_count=2
    ),
    "atomic_and_plain_store": FaultCase(
        RACE, "st.shared.b32 [base], 0; <bar.sync 0;|> red.shared.add.u32 [base], 1;"
    ),
    "atomic_and_plain_load": FaultCase(
        RACE, f"{_CLEAR} red.shared.add.u32 [base], 1; <bar.sync 0;|> ld.shared.b32 r, [base];", "4"
    ),
    "block_scope_in_two_blocks": FaultCase(
        RACE, ".global .b32 total; @first red.<gpu|cta>.global.add.u32 [total], 1;", block_count=2
    ),
    "read_only_load": FaultCase(
        "non-coherent",
        "st.global.b32 [py], v; bar.sync 0; ld.global<|.nc>.b32 a, [output]; bar.sync 0; bra finish;",
    ),
    "matrix_load": FaultCase(
        RACE,
        f"{_STORE} <bar.warp.sync -1;|> and.b32 a, t, 7; mad.lo.u32 a, a, 16, base; "
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [a];",
        block_size=32,
    ),
    "copy_of_other_thread": FaultCase(RACE, f"{_COPY} cp.async.wait_all; <bar.sync 0;|> {_LOAD_PEER}", _PEER),
    "barrier_before_wait": FaultCase(
        RACE, f"{_COPY} <|bar.sync 0;> cp.async.wait_all; <bar.sync 0;|> {_LOAD_PEER}", _PEER
    ),
    "copy_after_read": FaultCase(
        RACE, f"{_STORE} bar.sync 0; {_LOAD_PEER} <bar.sync 0;|> {_COPY} cp.async.wait_all;", _PEER
    ),
}

BARRIER_CASES = {
    "branch_around_barrier": FaultCase(DIVERGENT, "@<uniformly_rare|first> bra done; bar.sync 0; done:"),
    "data_dependent_barrier": FaultCase(DIVERGENT, "@<uniformly_rare|rare> bra done; bar.sync 0; done:"),
    "predicated_barrier": FaultCase(DIVERGENT, "@!<uniformly_rare|rare> bar.sync 0;"),
    "barrier_in_each_arm": FaultCase(
        DIVERGENT, "@<uniformly_rare|rare> bra other; bar.sync 0; bra done; other: bar.sync 0; done:"
    ),
    "whole_warp_skips_barrier": FaultCase(
        DIVERGENT, "setp.ge.u32 p, t, <64|32>; @p bra done; bar.sync 0; done:", block_size=64
    ),
    "extra_iteration": FaultCase(
        DIVERGENT,
        "selp.b32 b, 2, 1, <uniformly_rare|rare>; loop: bar.sync 0; sub.u32 b, b, 1; "
        "setp.ne.u32 p, b, 0; @p bra loop;",
    ),
    "barrier_after_exit": FaultCase(
        DIVERGENT, "st.global.b32 [py], r; @rare bra <finish|done>; bar.sync 0; done:"
    ),
    "divergent_reduction": FaultCase(DIVERGENT, "@!<uniformly_rare|rare> bar.red.popc.u32 a, 0, first;"),
    "thread_count_too_large": FaultCase(DIVERGENT, "bar.sync 1, <64|96>;", block_size=64),
    "different_barriers": FaultCase(
        DIVERGENT, f"{_SECOND_WARP} @p bar.sync 1, 64; @!p bar.sync <1|2>, 64;", block_size=64
    ),
    "opposite_barrier_order": FaultCase(
        DIVERGENT,
        f"{_SECOND_WARP} @p bra other; bar.sync 1, 64; bar.sync 2, 64; bra done; "
        "other: bar.sync <1|2>, 64; bar.sync <2|1>, 64; done:",
        block_size=64,
    ),
    "pending_arrival": FaultCase(
        DIVERGENT,
        f"{_SECOND_WARP} @p bar.arrive <1|0>, 64; bar.sync 0; @!p bar.sync <1|0>, 64;",
        block_size=64,
    ),
    "part_of_warp": FaultCase(DIVERGENT, "setp.lt.u32 p, t, <32|31>; @p bar.sync 1, 32;", block_size=32),
}

MASK_CASES = {
    "own_lane_not_in_mask": FaultCase(BAD_MASK, "vote.sync.any.pred p, first, <15|7>;"),
    "lane_branches_around_shuffle": FaultCase(
        BAD_MASK, "@first bra done; shfl.sync.bfly.b32 r, v, 0, 31, <14|15>; done:"
    ),
    "data_dependent_participation": FaultCase(
        BAD_MASK, "vote.sync.ballot.b32 a, !rare, -1; @!rare redux.sync.max.u32 b, v, <a|-1>;"
    ),
    "overlapping_masks": FaultCase(BAD_MASK, "selp.b32 a, 1, <14|15>, first; bar.warp.sync a;"),
    "mask_differs_in_middle_lane": FaultCase(
        BAD_MASK, "setp.eq.u32 p, t, 1; selp.b32 a, 2, <13|15>, p; match.any.sync.b32 b, v, a;"
    ),
    "data_dependent_mask": FaultCase(
        BAD_MASK, "selp.b32 a, 15, -1, <uniformly_rare|rare>; elect.sync b|p, a;"
    ),
    "shuffle_after_exit": FaultCase(
        BAD_MASK, "st.global.b32 [py], r; @rare bra <finish|done>; shfl.sync.bfly.b32 r, v, 0, 31, -1; done:"
    ),
    "matrix_without_whole_warp": FaultCase(
        BAD_MASK,
        "st.global.b32 [py], r; @<uniformly_rare|rare> bra finish; "
        "movmatrix.sync.aligned.m8n8.trans.b16 a, v;",
        block_size=32,
    ),
}

_LOAD_OWN = "ld.shared.b32 r, [own];"
WAIT_CASES = {
    "no_wait": FaultCase(MISSING_WAIT, f"{_COPY} <cp.async.wait_all;|> {_LOAD_OWN}"),
    "barrier_instead_of_wait": FaultCase(
        MISSING_WAIT, f"{_COPY} <cp.async.wait_all;|> bar.sync 0; {_LOAD_PEER}", _PEER
    ),
    "no_commit": FaultCase(
        MISSING_WAIT, f"{_COPY} <cp.async.commit_group;|> cp.async.wait_group 0; {_LOAD_OWN}"
    ),
    "latest_group_pending": FaultCase(
        MISSING_WAIT,
        f"{_COPY} cp.async.commit_group; <cp.async.commit_group;|> cp.async.wait_group 1; {_LOAD_OWN}",
    ),
    "data_dependent_wait": FaultCase(
        MISSING_WAIT, f"{_COPY} @!rare cp.async.wait_all; <@rare cp.async.wait_all;|> {_LOAD_OWN}"
    ),
    "data_dependent_commit": FaultCase(
        MISSING_WAIT,
        f"{_COPY} cp.async.commit_group; @!rare cp.async.commit_group; cp.async.wait_group <0|1>; "
        f"{_LOAD_OWN}",
    ),
    "wait_in_other_thread": FaultCase(
        MISSING_WAIT,
        f"@first {_COPY} @<|!>first cp.async.wait_all; bar.sync 0; ld.shared.b32 r, [base];",
        "x[0]",
    ),
    "store_to_destination": FaultCase(MISSING_WAIT, f"{_COPY} <cp.async.wait_all;|> {_STORE}"),
    "store_to_source": FaultCase(
        MISSING_WAIT,
        "st.global.b32 [py], 1; cp.async.ca.shared.global [own], [py], 4; <cp.async.wait_all;|>",
    ),
    "two_copies_to_one_destination": FaultCase(
        MISSING_WAIT, f"{_COPY} <cp.async.wait_all;|> {_COPY} cp.async.wait_all; {_LOAD_OWN}"
    ),
    "zero_fill": FaultCase(
        MISSING_WAIT, f"cp.async.ca.shared.global [own], [px], 4, 0; <cp.async.wait_all;|> {_LOAD_OWN}", "0"
    ),
}

_READ_TOTAL = "bar.sync 0; ld.shared.b32 r, [base];"
ORDER_CASES = {
    "result_is_stored": FaultCase(
        ORDER, f"{_CLEAR} atom.shared.add.u32 a, [base], 1; mov.b32 r, <t|a>;", "i"
    ),
    "result_selects_branch": FaultCase(
        ORDER,
        f"{_CLEAR} atom.shared.add.u32 a, [base], 1; setp.eq.u32 p, <t|a>, 0; @p bra done; "
        "mov.b32 r, 0; done:",
        "x[0] if i == 0 else 0",
    ),
    "result_is_shuffled": FaultCase(
        ORDER, f"{_CLEAR} atom.shared.add.u32 a, [base], 1; shfl.sync.idx.b32 r, <t|a>, 0, 31, -1;", "0"
    ),
    "result_passes_through_local_memory": FaultCase(
        ORDER,
        f".local .b32 slot; {_CLEAR} atom.shared.add.u32 a, [base], 1; st.local.b32 [slot], <t|a>; "
        "ld.local.b32 r, [slot];",
        "i",
    ),
    "two_operations": FaultCase(
        ORDER,
        f"{_CLEAR} @first red.shared.<add|max>.u32 [base], 1; @!first red.shared.add.u32 [base], 1; "
        f"{_READ_TOTAL}",
        "4",
    ),
    "two_signednesses": FaultCase(
        ORDER, f"{_CLEAR} red.shared.max.u32 [base], 1; red.shared.max.<u|s>32 [base], 1; {_READ_TOTAL}", "1"
    ),
    "two_widths": FaultCase(
        ORDER,
        "st.shared.b64 [base], 0; bar.sync 0; red.shared.add.u32 [base], 1; "
        f"red.shared.add.u<32|64> [base], 1; {_READ_TOTAL}",
        "8",
    ),
    "two_bounds": FaultCase(
        ORDER,
        f"{_CLEAR} @first red.shared.inc.u32 [base], <9|1>; @!first red.shared.inc.u32 [base], 9; "
        f"{_READ_TOTAL}",
        "4",
    ),
    "exchange": FaultCase(ORDER, f"{_CLEAR} atom.shared.<max.u32|exch.b32> a, [base], t; {_READ_TOTAL}", "3"),
    "compare_and_swap": FaultCase(
        ORDER, f"{_CLEAR} add.u32 b, t, 1; <@first|> atom.shared.cas.b32 a, [base], 0, b; {_READ_TOTAL}", "1"
    ),
    "float_sum": FaultCase(
        ORDER,
        f"{_CLEAR} selp.f32 a, 0f4B800000, 0f3F800000, first; "
        f"<@first|> red.shared.add.f32 [base], a; {_READ_TOTAL}",
        "0x4B800000",
    ),
    "atomic_load": FaultCase(
        ORDER,
        f"{_CLEAR} @first st.release.cta.shared.b32 [base], 1; "
        "<bar.sync 0;|> ld.acquire.cta.shared.b32 r, [base];",
        "1",
    ),
}

UNSPECIFIED_CASES = {
    "uninitialized_shared_memory": FaultCase(
        UNSPECIFIED, "@<|!>first st.shared.b32 [own], 0; bar.sync 0; ld.shared.b32 r, [base];", "0"
    ),
    "shared_memory_of_other_block": FaultCase(
        UNSPECIFIED,
        "setp.eq.u32 p, <t|i>, 0; @p st.shared.b32 [base], 0; bar.sync 0; ld.shared.b32 r, [base];",
        "0",
        block_count=2,
    ),
    "shuffle_from_lane_outside_mask": FaultCase(
        UNSPECIFIED, "and.b32 a, t, 2; shl.b32 a, 3, a; shfl.sync.bfly.b32 r, 0, <1|2>, 31, a;", "0"
    ),
    "shuffle_from_exited_lane": FaultCase(
        UNSPECIFIED, "st.global.b32 [py], 0; @first bra finish; shfl.sync.idx.b32 r, 0, <1|0>, 31, -1;", "0"
    ),
    "shuffle_from_missing_lane": FaultCase(UNSPECIFIED, "shfl.sync.down.b32 r, 0, 1, <3|31>, -1;", "0"),
}

# `run` reconverges at once, and gives unspecified values their defaults, so only a proof finds these defects.
_DIVERGE = "@first bra join; add.u32 a, t, 1; join:"
PROOF_ONLY_CASES = {
    "uninitialized_values": FaultCase(RACE, "ld.shared.b32 a, [<base+16|own>]; st.shared.b32 [base+32], a;"),
    "join": FaultCase(UNSPECIFIED, f"{_DIVERGE} <bar.warp.sync -1;|> activemask.b32 r;", "15"),
    "loop_exit": FaultCase(
        UNSPECIFIED,
        "mov.b32 b, 0; loop: add.u32 b, b, 1; setp.le.u32 p, b, t; @p bra loop; "
        "<bar.sync 0;|> activemask.b32 r;",
        "15",
    ),
    "consecutive_lane_groups": FaultCase(
        UNSPECIFIED,
        f"{_DIVERGE} @first bar.warp.sync 1; @!first bar.warp.sync 14; "
        "<bar.warp.sync 15;|> activemask.b32 r;",
        "15",
    ),
    "separate_lane_groups": FaultCase(
        UNSPECIFIED, f"{_DIVERGE} selp.b32 a, <15, 15|1, 14>, first; bar.warp.sync a; activemask.b32 r;", "15"
    ),
}

FAULT_CASES = RACE_CASES | BARRIER_CASES | MASK_CASES | WAIT_CASES | ORDER_CASES | UNSPECIFIED_CASES
