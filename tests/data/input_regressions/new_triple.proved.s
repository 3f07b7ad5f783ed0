// expected: proved: Triton 3.9 writes the target this way
//@ in x: f32 = v0
//@ out y: f16 = v0
//@ expect y == f16(x)
.amdgcn_target "amdgpu9.50-amd-amdhsa-unknown-gfx950"
shorten:
  v_cvt_f16_f32_e32 v0, v0
  s_setpc_b64 s[30:31]
