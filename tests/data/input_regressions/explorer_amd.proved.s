// expected: proved.
// Compiler Explorer's style: a demangled label.
//@ target gfx942
//@ in x: u32 = arg0
//@ out y: u32 = ret
//@ expect y == x & 15
f(unsigned int):   ; @f(unsigned int)
 v_and_b32_e32 v0, 15, v0
 s_setpc_b64 s[30:31]
