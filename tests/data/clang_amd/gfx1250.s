	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
	.amdhsa_code_object_version 6
	.text
	.hidden	nibbles                         ; -- Begin function nibbles
	.globl	nibbles
	.p2align	2
	.type	nibbles,@function
nibbles:                                ; @nibbles
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	s_mov_b32 s0, 0xf000f
	s_mov_b32 s1, 0xf000f0
	v_and_or_b32 v1, v0, s0, 0x64006400
	v_and_or_b32 v2, v0, s1, 0x64006400
	s_movk_i32 s0, 0x2c00
	s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_2)
	v_pk_add_f16 v0, 0xe408, v1 op_sel_hi:[0,1]
	v_pk_fma_f16 v1, v2, s0, 0xd480 op_sel_hi:[1,0,0]
	s_set_pc_i64 s[30:31]
.Lfunc_end0:
	.size	nibbles, .Lfunc_end0-nibbles
                                        ; -- End function
	.set nibbles.num_vgpr, 3
	.set nibbles.num_agpr, 0
	.set nibbles.numbered_sgpr, 32
	.set nibbles.num_named_barrier, 0
	.set nibbles.private_seg_size, 0
	.set nibbles.uses_vcc, 0
	.set nibbles.uses_flat_scratch, 0
	.set nibbles.has_dyn_sized_stack, 0
	.set nibbles.has_recursion, 0
	.set nibbles.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 84
; TotalNumSgprs: 32
; NumVgprs: 3
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	to_bf16                         ; -- Begin function to_bf16
	.globl	to_bf16
	.p2align	2
	.type	to_bf16,@function
to_bf16:                                ; @to_bf16
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_cvt_pk_bf16_f32 v0, v0, v1
	s_set_pc_i64 s[30:31]
.Lfunc_end1:
	.size	to_bf16, .Lfunc_end1-to_bf16
                                        ; -- End function
	.set to_bf16.num_vgpr, 2
	.set to_bf16.num_agpr, 0
	.set to_bf16.numbered_sgpr, 32
	.set to_bf16.num_named_barrier, 0
	.set to_bf16.private_seg_size, 0
	.set to_bf16.uses_vcc, 0
	.set to_bf16.uses_flat_scratch, 0
	.set to_bf16.has_dyn_sized_stack, 0
	.set to_bf16.has_recursion, 0
	.set to_bf16.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 20
; TotalNumSgprs: 32
; NumVgprs: 2
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	scale_to_f16                    ; -- Begin function scale_to_f16
	.globl	scale_to_f16
	.p2align	2
	.type	scale_to_f16,@function
scale_to_f16:                           ; @scale_to_f16
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_dual_mul_f32 v0, v0, v2 :: v_dual_mul_f32 v1, v1, v2
	s_delay_alu instid0(VALU_DEP_1)
	v_cvt_pk_f16_f32 v0, v0, v1
	s_set_pc_i64 s[30:31]
.Lfunc_end2:
	.size	scale_to_f16, .Lfunc_end2-scale_to_f16
                                        ; -- End function
	.set scale_to_f16.num_vgpr, 3
	.set scale_to_f16.num_agpr, 0
	.set scale_to_f16.numbered_sgpr, 32
	.set scale_to_f16.num_named_barrier, 0
	.set scale_to_f16.private_seg_size, 0
	.set scale_to_f16.uses_vcc, 0
	.set scale_to_f16.uses_flat_scratch, 0
	.set scale_to_f16.has_dyn_sized_stack, 0
	.set scale_to_f16.has_recursion, 0
	.set scale_to_f16.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 32
; TotalNumSgprs: 32
; NumVgprs: 3
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	scale_from_f16                  ; -- Begin function scale_from_f16
	.globl	scale_from_f16
	.p2align	2
	.type	scale_from_f16,@function
scale_from_f16:                         ; @scale_from_f16
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_dual_mov_b32 v2, v1 :: v_dual_lshrrev_b32 v1, 16, v0
	v_cvt_f32_f16_e32 v0, v0
	s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_cvt_f32_f16_e32 v1, v1
	v_pk_mul_f32 v[0:1], v[2:3], v[0:1] op_sel_hi:[0,1]
	s_set_pc_i64 s[30:31]
.Lfunc_end3:
	.size	scale_from_f16, .Lfunc_end3-scale_from_f16
                                        ; -- End function
	.set scale_from_f16.num_vgpr, 4
	.set scale_from_f16.num_agpr, 0
	.set scale_from_f16.numbered_sgpr, 32
	.set scale_from_f16.num_named_barrier, 0
	.set scale_from_f16.private_seg_size, 0
	.set scale_from_f16.uses_vcc, 0
	.set scale_from_f16.uses_flat_scratch, 0
	.set scale_from_f16.has_dyn_sized_stack, 0
	.set scale_from_f16.has_recursion, 0
	.set scale_from_f16.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 40
; TotalNumSgprs: 32
; NumVgprs: 4
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	from_s8                         ; -- Begin function from_s8
	.globl	from_s8
	.p2align	2
	.type	from_s8,@function
from_s8:                                ; @from_s8
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_ashrrev_i16 v1, 8, v0
	v_bfe_i32 v2, v0, 0, 8
	v_bfe_i32 v3, v0, 16, 8
	v_ashrrev_i32_e32 v4, 24, v0
	s_delay_alu instid0(VALU_DEP_4) | instskip(NEXT) | instid1(VALU_DEP_4)
	v_bfe_i32 v1, v1, 0, 16
	v_cvt_f32_i32_e32 v0, v2
	s_delay_alu instid0(VALU_DEP_4) | instskip(NEXT) | instid1(VALU_DEP_4)
	v_cvt_f32_i32_e32 v2, v3
	v_cvt_f32_i32_e32 v3, v4
	s_delay_alu instid0(VALU_DEP_4)
	v_cvt_f32_i32_e32 v1, v1
	s_set_pc_i64 s[30:31]
.Lfunc_end4:
	.size	from_s8, .Lfunc_end4-from_s8
                                        ; -- End function
	.set from_s8.num_vgpr, 5
	.set from_s8.num_agpr, 0
	.set from_s8.numbered_sgpr, 32
	.set from_s8.num_named_barrier, 0
	.set from_s8.private_seg_size, 0
	.set from_s8.uses_vcc, 0
	.set from_s8.uses_flat_scratch, 0
	.set from_s8.has_dyn_sized_stack, 0
	.set from_s8.has_recursion, 0
	.set from_s8.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 76
; TotalNumSgprs: 32
; NumVgprs: 5
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	to_s8                           ; -- Begin function to_s8
	.globl	to_s8
	.p2align	2
	.type	to_s8,@function
to_s8:                                  ; @to_s8
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_max_num_f32_e32 v0, v0, v0
	s_mov_b32 s0, 0xc3000000
	s_delay_alu instid0(VALU_DEP_1) | instid1(SALU_CYCLE_1)
	v_maxmin_num_f32 v0, v0, s0, 0x42fe0000
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_rndne_f32_e32 v0, v0
	v_cvt_i32_f32_e32 v0, v0
	s_delay_alu instid0(VALU_DEP_1)
	v_and_b32_e32 v0, 0xff, v0
	s_set_pc_i64 s[30:31]
.Lfunc_end5:
	.size	to_s8, .Lfunc_end5-to_s8
                                        ; -- End function
	.set to_s8.num_vgpr, 1
	.set to_s8.num_agpr, 0
	.set to_s8.numbered_sgpr, 32
	.set to_s8.num_named_barrier, 0
	.set to_s8.private_seg_size, 0
	.set to_s8.uses_vcc, 0
	.set to_s8.uses_flat_scratch, 0
	.set to_s8.has_dyn_sized_stack, 0
	.set to_s8.has_recursion, 0
	.set to_s8.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 64
; TotalNumSgprs: 32
; NumVgprs: 1
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	choose                          ; -- Begin function choose
	.globl	choose
	.p2align	2
	.type	choose,@function
choose:                                 ; @choose
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_fmaak_f16 v2, v0, v1, 0x4200
	v_or_b32_e32 v3, 0x8000, v1
	v_cmp_gt_f16_e32 vcc_lo, v0, v1
	s_delay_alu instid0(VALU_DEP_2)
	v_cndmask_b32_e32 v0, v3, v2, vcc_lo
	s_set_pc_i64 s[30:31]
.Lfunc_end6:
	.size	choose, .Lfunc_end6-choose
                                        ; -- End function
	.set choose.num_vgpr, 4
	.set choose.num_agpr, 0
	.set choose.numbered_sgpr, 32
	.set choose.num_named_barrier, 0
	.set choose.private_seg_size, 0
	.set choose.uses_vcc, 1
	.set choose.uses_flat_scratch, 0
	.set choose.has_dyn_sized_stack, 0
	.set choose.has_recursion, 0
	.set choose.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 40
; TotalNumSgprs: 34
; NumVgprs: 4
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	to_e5m2                         ; -- Begin function to_e5m2
	.globl	to_e5m2
	.p2align	2
	.type	to_e5m2,@function
to_e5m2:                                ; @to_e5m2
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_lshrrev_b16 v1, 8, v0
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_and_b32_e32 v1, 1, v1
	v_add_nc_u16 v1, v0, v1
	v_and_b32_e32 v0, 0x7fff, v0
	s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_2)
	v_add_nc_u16 v1, 0x7f, v1
	v_cmp_gt_u16_e32 vcc_lo, 0x7c01, v0
	s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_lshrrev_b16 v1, 8, v1
	v_cndmask_b32_e32 v0, 0x7f, v1, vcc_lo
	s_delay_alu instid0(VALU_DEP_1)
	v_and_b32_e32 v0, 0xffff, v0
	s_set_pc_i64 s[30:31]
.Lfunc_end7:
	.size	to_e5m2, .Lfunc_end7-to_e5m2
                                        ; -- End function
	.set to_e5m2.num_vgpr, 2
	.set to_e5m2.num_agpr, 0
	.set to_e5m2.numbered_sgpr, 32
	.set to_e5m2.num_named_barrier, 0
	.set to_e5m2.private_seg_size, 0
	.set to_e5m2.uses_vcc, 1
	.set to_e5m2.uses_flat_scratch, 0
	.set to_e5m2.has_dyn_sized_stack, 0
	.set to_e5m2.has_recursion, 0
	.set to_e5m2.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 100
; TotalNumSgprs: 34
; NumVgprs: 2
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	from_e4m3                       ; -- Begin function from_e4m3
	.globl	from_e4m3
	.p2align	2
	.type	from_e4m3,@function
from_e4m3:                              ; @from_e4m3
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_and_b32_e32 v1, 0x7f, v0
	s_delay_alu instid0(VALU_DEP_1)
	v_cmp_ne_u32_e32 vcc_lo, 0x7f, v1
	v_mov_b32_e32 v1, 0x7fc00000
	s_and_saveexec_b32 s0, vcc_lo
	s_cbranch_execz .LBB8_10
; %bb.1:
	v_bfe_u32 v3, v0, 3, 4
	v_and_b32_e32 v2, 7, v0
	s_mov_b32 s2, 0
	s_mov_b32 s3, -1
	s_mov_b32 s1, exec_lo
	v_cmpx_eq_u32_e32 0, v3
	s_cbranch_execz .LBB8_5
; %bb.2:
	s_mov_b32 s3, 0
	s_mov_b32 s2, -1
	s_mov_b32 s4, exec_lo
                                        ; implicit-def: $vgpr3
	v_cmpx_ne_u32_e32 0, v2
; %bb.3:
	v_clz_i32_u32_e32 v1, v2
	s_mov_b32 s3, exec_lo
	s_xor_b32 s2, exec_lo, -1
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_subrev_nc_u32_e32 v2, 28, v1
	v_dual_sub_nc_u32 v3, 29, v1 :: v_dual_lshlrev_b32 v2, v2, v0
	s_delay_alu instid0(VALU_DEP_1)
	v_and_b32_e32 v2, 7, v2
; %bb.4:
	s_or_b32 exec_lo, exec_lo, s4
	s_delay_alu instid0(SALU_CYCLE_1)
	s_and_b32 s2, s2, exec_lo
	s_or_not1_b32 s3, s3, exec_lo
.LBB8_5:
	s_or_b32 exec_lo, exec_lo, s1
	v_lshrrev_b32_e32 v4, 7, v0
                                        ; implicit-def: $vgpr1
	s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(SALU_CYCLE_1)
	v_lshlrev_b32_e32 v0, 31, v4
	s_and_saveexec_b32 s1, s3
	s_xor_b32 s1, exec_lo, s1
; %bb.6:
	v_dual_lshlrev_b32 v1, 31, v4 :: v_dual_lshlrev_b32 v2, 20, v2
	v_lshl_add_u32 v3, v3, 23, 0x3c000000
	s_delay_alu instid0(VALU_DEP_1)
	v_or3_b32 v1, v1, v3, v2
; %bb.7:
	s_or_b32 exec_lo, exec_lo, s1
	s_and_saveexec_b32 s1, s2
; %bb.8:
	v_mov_b32_e32 v1, v0
; %bb.9:
	s_or_b32 exec_lo, exec_lo, s1
.LBB8_10:
	s_delay_alu instid0(SALU_CYCLE_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	s_or_b32 exec_lo, exec_lo, s0
	v_mov_b32_e32 v0, v1
	s_set_pc_i64 s[30:31]
.Lfunc_end8:
	.size	from_e4m3, .Lfunc_end8-from_e4m3
                                        ; -- End function
	.set from_e4m3.num_vgpr, 5
	.set from_e4m3.num_agpr, 0
	.set from_e4m3.numbered_sgpr, 32
	.set from_e4m3.num_named_barrier, 0
	.set from_e4m3.private_seg_size, 0
	.set from_e4m3.uses_vcc, 1
	.set from_e4m3.uses_flat_scratch, 0
	.set from_e4m3.has_dyn_sized_stack, 0
	.set from_e4m3.has_recursion, 0
	.set from_e4m3.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 240
; TotalNumSgprs: 34
; NumVgprs: 5
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	to_e4m3                         ; -- Begin function to_e4m3
	.globl	to_e4m3
	.p2align	2
	.type	to_e4m3,@function
to_e4m3:                                ; @to_e4m3
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_and_b32_e32 v3, 0x7fffffff, v0
	v_lshrrev_b32_e32 v2, 24, v0
	s_mov_b32 s0, exec_lo
                                        ; implicit-def: $vgpr1
	s_delay_alu instid0(VALU_DEP_2)
	v_cmpx_gt_u32_e32 0x7f800001, v3
	s_xor_b32 s0, exec_lo, s0
	s_cbranch_execz .LBB9_10
; %bb.1:
	v_and_b32_e32 v2, 0x80, v2
	s_mov_b32 s1, exec_lo
                                        ; implicit-def: $vgpr1
	v_cmpx_gt_u32_e32 0x43e00000, v3
	s_xor_b32 s1, exec_lo, s1
	s_cbranch_execz .LBB9_7
; %bb.2:
	s_mov_b32 s2, exec_lo
                                        ; implicit-def: $vgpr1
	v_cmpx_lt_u32_e32 0x3c7fffff, v3
	s_xor_b32 s2, exec_lo, s2
; %bb.3:
	v_bfe_u32 v0, v3, 20, 1
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_add3_u32 v0, v3, v0, 0x407ffff
	v_lshrrev_b32_e32 v0, 20, v0
	s_delay_alu instid0(VALU_DEP_1)
	v_or_b32_e32 v1, v0, v2
                                        ; implicit-def: $vgpr0
                                        ; implicit-def: $vgpr2
; %bb.4:
	s_and_not1_saveexec_b32 s2, s2
; %bb.5:
	v_add_f32_e64 v0, 0x46800000, |v0|
	s_delay_alu instid0(VALU_DEP_1)
	v_or_b32_e32 v1, v2, v0
; %bb.6:
	s_or_b32 exec_lo, exec_lo, s2
                                        ; implicit-def: $vgpr2
.LBB9_7:
	s_and_not1_saveexec_b32 s1, s1
; %bb.8:
	v_or_b32_e32 v1, 0x7e, v2
; %bb.9:
	s_or_b32 exec_lo, exec_lo, s1
                                        ; implicit-def: $vgpr2
.LBB9_10:
	s_and_not1_saveexec_b32 s0, s0
; %bb.11:
	v_or_b32_e32 v1, 0x7f, v2
; %bb.12:
	s_or_b32 exec_lo, exec_lo, s0
	s_delay_alu instid0(VALU_DEP_1)
	v_and_b32_e32 v0, 0xff, v1
	s_set_pc_i64 s[30:31]
.Lfunc_end9:
	.size	to_e4m3, .Lfunc_end9-to_e4m3
                                        ; -- End function
	.set to_e4m3.num_vgpr, 4
	.set to_e4m3.num_agpr, 0
	.set to_e4m3.numbered_sgpr, 32
	.set to_e4m3.num_named_barrier, 0
	.set to_e4m3.private_seg_size, 0
	.set to_e4m3.uses_vcc, 0
	.set to_e4m3.uses_flat_scratch, 0
	.set to_e4m3.has_dyn_sized_stack, 0
	.set to_e4m3.has_recursion, 0
	.set to_e4m3.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 200
; TotalNumSgprs: 32
; NumVgprs: 4
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	normalise                       ; -- Begin function normalise
	.globl	normalise
	.p2align	2
	.type	normalise,@function
normalise:                              ; @normalise
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_dual_mov_b32 v0, 0 :: v_dual_bitop2_b32 v1, 7, v0 bitop3:0x40
	s_mov_b32 s1, exec_lo
	s_delay_alu instid0(VALU_DEP_1)
	v_cmpx_ne_u32_e32 0, v1
	s_cbranch_execz .LBB10_4
; %bb.1:
	s_mov_b32 s3, 0
	s_mov_b32 s2, 0
.LBB10_2:                               ; =>This Inner Loop Header: Depth=1
	v_dual_lshlrev_b32 v2, 1, v1 :: v_dual_bitop2_b32 v0, 4, v1 bitop3:0x40
	s_add_co_i32 s3, s3, 1
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_2)
	v_cmp_eq_u32_e32 vcc_lo, 0, v2
	v_cmp_ne_u32_e64 s0, 0, v0
	v_dual_mov_b32 v0, s3 :: v_dual_mov_b32 v1, v2
	s_or_b32 s0, vcc_lo, s0
	s_delay_alu instid0(SALU_CYCLE_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)
	s_and_b32 s0, exec_lo, s0
	s_or_b32 s2, s0, s2
	s_delay_alu instid0(SALU_CYCLE_1)
	s_and_not1_b32 exec_lo, exec_lo, s2
	s_cbranch_execnz .LBB10_2
; %bb.3:
	s_or_b32 exec_lo, exec_lo, s2
.LBB10_4:
	s_delay_alu instid0(SALU_CYCLE_1)
	s_or_b32 exec_lo, exec_lo, s1
	s_set_pc_i64 s[30:31]
.Lfunc_end10:
	.size	normalise, .Lfunc_end10-normalise
                                        ; -- End function
	.set normalise.num_vgpr, 3
	.set normalise.num_agpr, 0
	.set normalise.numbered_sgpr, 32
	.set normalise.num_named_barrier, 0
	.set normalise.private_seg_size, 0
	.set normalise.uses_vcc, 1
	.set normalise.uses_flat_scratch, 0
	.set normalise.has_dyn_sized_stack, 0
	.set normalise.has_recursion, 0
	.set normalise.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 128
; TotalNumSgprs: 34
; NumVgprs: 3
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	quantise                        ; -- Begin function quantise
	.globl	quantise
	.p2align	2
	.type	quantise,@function
quantise:                               ; @quantise
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_pk_mul_f32 v[0:1], v[0:1], v[2:3] op_sel_hi:[1,0]
	s_mov_b32 s0, 0x47600000
	s_delay_alu instid0(VALU_DEP_1) | instid1(SALU_CYCLE_1)
	v_med3_num_f32 v2, v0, s0, 0xc7600000
	s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(VALU_DEP_1)
	v_med3_num_f32 v1, v1, s0, 0xc7600000
	v_mov_b32_e32 v0, 0
	v_cvt_pk_bf8_f32 v0, v2, v1
	s_set_pc_i64 s[30:31]
.Lfunc_end11:
	.size	quantise, .Lfunc_end11-quantise
                                        ; -- End function
	.set quantise.num_vgpr, 4
	.set quantise.num_agpr, 0
	.set quantise.numbered_sgpr, 32
	.set quantise.num_named_barrier, 0
	.set quantise.private_seg_size, 0
	.set quantise.uses_vcc, 0
	.set quantise.uses_flat_scratch, 0
	.set quantise.has_dyn_sized_stack, 0
	.set quantise.has_recursion, 0
	.set quantise.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 72
; TotalNumSgprs: 32
; NumVgprs: 4
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	from_high_bf8                   ; -- Begin function from_high_bf8
	.globl	from_high_bf8
	.p2align	2
	.type	from_high_bf8,@function
from_high_bf8:                          ; @from_high_bf8
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_cvt_pk_f32_bf8_e64 v[0:1], v0 op_sel:[1,0]
	s_set_pc_i64 s[30:31]
.Lfunc_end12:
	.size	from_high_bf8, .Lfunc_end12-from_high_bf8
                                        ; -- End function
	.set from_high_bf8.num_vgpr, 2
	.set from_high_bf8.num_agpr, 0
	.set from_high_bf8.numbered_sgpr, 32
	.set from_high_bf8.num_named_barrier, 0
	.set from_high_bf8.private_seg_size, 0
	.set from_high_bf8.uses_vcc, 0
	.set from_high_bf8.uses_flat_scratch, 0
	.set from_high_bf8.has_dyn_sized_stack, 0
	.set from_high_bf8.has_recursion, 0
	.set from_high_bf8.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 20
; TotalNumSgprs: 32
; NumVgprs: 2
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	through_memory                  ; -- Begin function through_memory
	.globl	through_memory
	.p2align	2
	.type	through_memory,@function
through_memory:                         ; @through_memory
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	flat_load_b32 v0, v[0:1]
	s_wait_loadcnt_dscnt 0x0
	s_wait_xcnt 0x0
	v_ashrrev_i16 v1, 8, v0
	v_ashrrev_i32_e32 v4, 24, v0
	v_bfe_i32 v5, v0, 16, 8
	v_bfe_i32 v0, v0, 0, 8
	s_delay_alu instid0(VALU_DEP_4) | instskip(NEXT) | instid1(VALU_DEP_4)
	v_bfe_i32 v1, v1, 0, 16
	v_cvt_f32_i32_e32 v7, v4
	s_delay_alu instid0(VALU_DEP_4) | instskip(NEXT) | instid1(VALU_DEP_4)
	v_cvt_f32_i32_e32 v6, v5
	v_cvt_f32_i32_e32 v4, v0
	s_delay_alu instid0(VALU_DEP_4)
	v_cvt_f32_i32_e32 v5, v1
	flat_store_b128 v[2:3], v[4:7]
	s_wait_dscnt 0x0
	s_set_pc_i64 s[30:31]
.Lfunc_end13:
	.size	through_memory, .Lfunc_end13-through_memory
                                        ; -- End function
	.set through_memory.num_vgpr, 8
	.set through_memory.num_agpr, 0
	.set through_memory.numbered_sgpr, 32
	.set through_memory.num_named_barrier, 0
	.set through_memory.private_seg_size, 0
	.set through_memory.uses_vcc, 0
	.set through_memory.uses_flat_scratch, 0
	.set through_memory.has_dyn_sized_stack, 0
	.set through_memory.has_recursion, 0
	.set through_memory.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 112
; TotalNumSgprs: 32
; NumVgprs: 8
; ScratchSize: 0
; MemoryBound: 1
	.text
	.hidden	table                           ; -- Begin function table
	.globl	table
	.p2align	2
	.type	table,@function
table:                                  ; @table
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_and_b32_e32 v0, 7, v0
	s_get_pc_i64 s[0:1]
	s_add_nc_u64 s[0:1], s[0:1], FP4@rel64+4
	global_load_b32 v0, v0, s[0:1] scale_offset
	s_wait_loadcnt 0x0
	s_set_pc_i64 s[30:31]
.Lfunc_end14:
	.size	table, .Lfunc_end14-table
                                        ; -- End function
	.set table.num_vgpr, 1
	.set table.num_agpr, 0
	.set table.numbered_sgpr, 32
	.set table.num_named_barrier, 0
	.set table.private_seg_size, 0
	.set table.uses_vcc, 0
	.set table.uses_flat_scratch, 0
	.set table.has_dyn_sized_stack, 0
	.set table.has_recursion, 0
	.set table.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 48
; TotalNumSgprs: 32
; NumVgprs: 1
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	byte_table                      ; -- Begin function byte_table
	.globl	byte_table
	.p2align	2
	.type	byte_table,@function
byte_table:                             ; @byte_table
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_and_b32_e32 v0, 7, v0
	s_get_pc_i64 s[0:1]
	s_add_nc_u64 s[0:1], s[0:1], STEPS@rel64+4
	global_load_i8 v0, v0, s[0:1]
	s_wait_loadcnt 0x0
	s_set_pc_i64 s[30:31]
.Lfunc_end15:
	.size	byte_table, .Lfunc_end15-byte_table
                                        ; -- End function
	.set byte_table.num_vgpr, 1
	.set byte_table.num_agpr, 0
	.set byte_table.numbered_sgpr, 32
	.set byte_table.num_named_barrier, 0
	.set byte_table.private_seg_size, 0
	.set byte_table.uses_vcc, 0
	.set byte_table.uses_flat_scratch, 0
	.set byte_table.has_dyn_sized_stack, 0
	.set byte_table.has_recursion, 0
	.set byte_table.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 48
; TotalNumSgprs: 32
; NumVgprs: 1
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	neighbours                      ; -- Begin function neighbours
	.globl	neighbours
	.p2align	2
	.type	neighbours,@function
neighbours:                             ; @neighbours
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_mbcnt_lo_u32_b32 v1, -1, 0
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_lshlrev_b32_e32 v1, 2, v1
	v_xor_b32_e32 v1, 8, v1
	ds_bpermute_b32 v1, v1, v0
	s_wait_dscnt 0x0
	v_xor_b32_dpp v0, v0, v1 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf bound_ctrl:1
	s_set_pc_i64 s[30:31]
.Lfunc_end16:
	.size	neighbours, .Lfunc_end16-neighbours
                                        ; -- End function
	.set neighbours.num_vgpr, 2
	.set neighbours.num_agpr, 0
	.set neighbours.numbered_sgpr, 32
	.set neighbours.num_named_barrier, 0
	.set neighbours.private_seg_size, 0
	.set neighbours.uses_vcc, 0
	.set neighbours.uses_flat_scratch, 0
	.set neighbours.has_dyn_sized_stack, 0
	.set neighbours.has_recursion, 0
	.set neighbours.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 52
; TotalNumSgprs: 32
; NumVgprs: 2
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	fetch_and_add                    ; -- Begin function fetch_and_add
	.globl	fetch_and_add
	.p2align	2
	.type	fetch_and_add,@function
fetch_and_add:                           ; @fetch_and_add
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_mov_b32_e32 v2, 1
	flat_atomic_add_u32 v0, v[0:1], v2 th:TH_ATOMIC_RETURN scope:SCOPE_SYS
	s_wait_loadcnt_dscnt 0x0
	s_set_pc_i64 s[30:31]
.Lfunc_end17:
	.size	fetch_and_add, .Lfunc_end17-fetch_and_add
                                        ; -- End function
	.set fetch_and_add.num_vgpr, 3
	.set fetch_and_add.num_agpr, 0
	.set fetch_and_add.numbered_sgpr, 32
	.set fetch_and_add.num_named_barrier, 0
	.set fetch_and_add.private_seg_size, 0
	.set fetch_and_add.uses_vcc, 0
	.set fetch_and_add.uses_flat_scratch, 0
	.set fetch_and_add.has_dyn_sized_stack, 0
	.set fetch_and_add.has_recursion, 0
	.set fetch_and_add.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 32
; TotalNumSgprs: 32
; NumVgprs: 3
; ScratchSize: 0
; MemoryBound: 0
	.text
	.hidden	from_fp6                        ; -- Begin function from_fp6
	.globl	from_fp6
	.p2align	2
	.type	from_fp6,@function
from_fp6:                               ; @from_fp6
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_dual_mov_b32 v19, v3 :: v_dual_mov_b32 v18, v2
	v_dual_mov_b32 v17, v1 :: v_dual_mov_b32 v16, v0
	s_delay_alu instid0(VALU_DEP_1)
	v_cvt_scale_pk16_f32_fp6 v[0:15], v[16:18], v19 scale_sel:5
	s_set_pc_i64 s[30:31]
.Lfunc_end18:
	.size	from_fp6, .Lfunc_end18-from_fp6
                                        ; -- End function
	.set from_fp6.num_vgpr, 20
	.set from_fp6.num_agpr, 0
	.set from_fp6.numbered_sgpr, 32
	.set from_fp6.num_named_barrier, 0
	.set from_fp6.private_seg_size, 0
	.set from_fp6.uses_vcc, 0
	.set from_fp6.uses_flat_scratch, 0
	.set from_fp6.has_dyn_sized_stack, 0
	.set from_fp6.has_recursion, 0
	.set from_fp6.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Function info:
; codeLenInByte = 40
; TotalNumSgprs: 32
; NumVgprs: 20
; ScratchSize: 0
; MemoryBound: 0
	.text
	.p2alignl 7, 3214868480
	.fill 96, 4, 3214868480
	.section	.AMDGPU.gpr_maximums,"",@progbits
	.set amdgpu.max_num_vgpr, 20
	.set amdgpu.max_num_agpr, 0
	.set amdgpu.max_num_sgpr, 32
	.set amdgpu.max_num_named_barrier, 0
	.text
	.type	FP4,@object                     ; @FP4
	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	2, 0x0
FP4:
	.long	0x00000000                      ; float 0
	.long	0x3f000000                      ; float 0.5
	.long	0x3f800000                      ; float 1
	.long	0x3fc00000                      ; float 1.5
	.long	0x40000000                      ; float 2
	.long	0x40400000                      ; float 3
	.long	0x40800000                      ; float 4
	.long	0x40c00000                      ; float 6
	.size	FP4, 32

	.type	STEPS,@object                   ; @STEPS
	.section	.rodata.cst8,"aM",@progbits,8
STEPS:
	.ascii	"\201\230\n\r\"A\\q"
	.size	STEPS, 8

	.section	".note.GNU-stack","",@progbits
	.addrsig
	.amdgpu_metadata
---
amdhsa.kernels:  []
amdhsa.target:   amdgcn-amd-amdhsa--gfx1250
amdhsa.version:
  - 1
  - 2
...

	.end_amdgpu_metadata
