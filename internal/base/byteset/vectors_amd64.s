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

// func findInWideVectors(set *Set, text *byte, length int, places *uint16) int
//
// It takes 64 bytes a step. Their members' places are packed as bytes, and widened 32 at a time.
TEXT ·findInWideVectors(SB), NOSPLIT, $0-40
	MOVQ         set+0(FP), BX
	MOVQ         text+8(FP), SI
	MOVQ         length+16(FP), CX
	MOVQ         places+24(FP), DI
	VPBROADCASTB (BX), Z16
	VPBROADCASTB 32(BX), Z17
	VPBROADCASTB 64(BX), Z18
	VPBROADCASTB 96(BX), Z19
	VMOVDQU64    counting<>(SB), Z20
	MOVQ         $64, AX
	VPBROADCASTW AX, Z21
	VPXORQ       Z22, Z22, Z22
	KXNORQ       K7, K7, K7

block:
	CMPQ  CX, $64
	JGE   whole
	MOVQ  $-1, AX
	BZHIQ CX, AX, AX
	KMOVQ AX, K7

whole:
	VMOVDQU8.Z    (SI), K7, Z0
	VPCMPB        $4, Z16, Z0, K1
	VPCMPB        $4, Z17, Z0, K1, K1
	VPCMPB        $4, Z18, Z0, K2
	VPCMPB        $4, Z19, Z0, K2, K2
	KANDQ         K1, K2, K1
	KANDNQ        K7, K1, K1
	KMOVQ         K1, AX
	POPCNTQ       AX, AX
	VPCOMPRESSB.Z Z20, K1, Z1
	VPMOVZXBW     Y1, Z2
	VPADDW        Z22, Z2, Z2
	VMOVDQU64     Z2, (DI)
	CMPQ          AX, $32
	JLE           stored
	VEXTRACTI64X4 $1, Z1, Y1
	VPMOVZXBW     Y1, Z2
	VPADDW        Z22, Z2, Z2
	VMOVDQU64     Z2, 64(DI)

stored:
	LEAQ   (DI)(AX*2), DI
	VPADDW Z21, Z22, Z22
	ADDQ   $64, SI
	SUBQ   $64, CX
	JGT    block
	VZEROUPPER
	SUBQ   places+24(FP), DI
	SHRQ   $1, DI
	MOVQ   DI, ret+32(FP)
	RET

DATA counting<>+0(SB)/8, $0x0706050403020100
DATA counting<>+8(SB)/8, $0x0F0E0D0C0B0A0908
DATA counting<>+16(SB)/8, $0x1716151413121110
DATA counting<>+24(SB)/8, $0x1F1E1D1C1B1A1918
DATA counting<>+32(SB)/8, $0x2726252423222120
DATA counting<>+40(SB)/8, $0x2F2E2D2C2B2A2928
DATA counting<>+48(SB)/8, $0x3736353433323130
DATA counting<>+56(SB)/8, $0x3F3E3D3C3B3A3938
GLOBL counting<>(SB), RODATA|NOPTR, $64
