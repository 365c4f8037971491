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

// STORE appends the places of the lowest eight bits of AX, counted from X5, and moves past them.
// It has no branch on how many are set, which would be hard to predict.
#define STORE \
	MOVBLZX AX, R9              \
	SHRL    $8, AX              \
	POPCNTL R9, R11             \
	SHLL    $4, R9              \
	VPADDW  (R12)(R9*1), X5, X3 \
	VMOVDQU X3, (DI)(R8*2)      \
	ADDQ    R11, R8             \
	VPADDW  X4, X5, X5

// func findInVectors(set *Set, text *byte, length int, places *uint16) int
TEXT ·findInVectors(SB), NOSPLIT, $0-40
	MOVQ         set+0(FP), BX
	MOVQ         text+8(FP), SI
	MOVQ         length+16(FP), CX
	MOVQ         places+24(FP), DI
	LEAQ         ·placesOfBits(SB), R12
	MOVQ         $8, R10
	VMOVQ        R10, X4
	VPBROADCASTW X4, X4
	VPXOR        X5, X5, X5
	MOVQ         $32, R10
	XORQ         DX, DX
	XORQ         R8, R8

block:
	MEMBERS
	STORE
	STORE
	STORE
	STORE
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
