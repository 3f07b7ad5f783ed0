// expected: proved
//@ target gfx950
//@ in x: f32 = arg0
//@ out y: f16 = ret
//@ expect y == f16(x)

shorten.o:	file format elf64-amdgpu

Disassembly of section .text:

0000000000000000 <shorten>:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)                    // 000000000000: BF8C0000
	v_cvt_f16_f32_e32 v0, v0                                   // 000000000004: 7E001500
	s_setpc_b64 s[30:31]                                       // 000000000008: BE801D1E
	s_nop 0                                                    // 00000000000C: BF800000
	s_nop 0                                                    // 000000000010: BF800000
	s_nop 0                                                    // 000000000014: BF800000
	s_nop 0                                                    // 000000000018: BF800000
