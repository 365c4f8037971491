#include "textflag.h"

// MEMBERS sets a bit of AX for each member of the set at BX in the block at
// SI+DX, up to the text's length in CX.
#define MEMBERS \
	VMOVDQU   (SI)(DX*1), Y0 \
	VPCMPEQB  (BX), Y0, Y1   \
	VPCMPEQB  32(BX), Y0, Y2 \
	VPCMPEQB  64(BX), Y0, Y3 \
	VPCMPEQB  96(BX), Y0, Y0 \
	VPOR      Y1, Y2, Y1     \
	VPOR      Y0, Y3, Y0     \
	VPOR      Y0, Y1, Y0     \
	VPMOVMSKB Y0, AX         \
	MOVQ      CX, R9         \
	SUBQ      DX, R9         \
	CMPQ      R9, R10        \
	CMOVQGT   R10, R9        \
	BZHIQ     R9, AX, AX

// func findInVectors(set *Set, text *byte, length int, places *uint16) int
TEXT ·findInVectors(SB), NOSPLIT, $0-40
	MOVQ set+0(FP), BX
	MOVQ text+8(FP), SI
	MOVQ length+16(FP), CX
	MOVQ places+24(FP), DI
	MOVQ $32, R10
	XORQ DX, DX
	XORQ R8, R8

block:
	MEMBERS
	JZ advance

member:
	TZCNTL AX, R9
	ADDL   DX, R9
	MOVW   R9, (DI)(R8*2)
	INCQ   R8
	BLSRL  AX, AX
	JNZ    member

advance:
	ADDQ $32, DX
	CMPQ DX, CX
	JLT  block
	VZEROUPPER
	MOVQ R8, ret+32(FP)
	RET

// func countInVectors(set *Set, text *byte, length int) int
TEXT ·countInVectors(SB), NOSPLIT, $0-32
	MOVQ set+0(FP), BX
	MOVQ text+8(FP), SI
	MOVQ length+16(FP), CX
	MOVQ $32, R10
	XORQ DX, DX
	XORQ R8, R8

block:
	MEMBERS
	POPCNTL AX, AX
	ADDQ    AX, R8
	ADDQ    $32, DX
	CMPQ    DX, CX
	JLT     block
	VZEROUPPER
	MOVQ    R8, ret+24(FP)
	RET
