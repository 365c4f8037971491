#include "textflag.h"

// func shortTextsInVectors(dst *Words, column batch.Vector, rows *int32, n int)
TEXT ·shortTextsInVectors(SB), NOSPLIT, $0-40
	MOVQ    dst+0(FP), DI
	MOVQ    column_First_p+8(FP), SI
	MOVQ    column_Stride+16(FP), DX
	MOVQ    rows+24(FP), BX
	MOVQ    n+32(FP), CX
	LEAQ    ·textForms(SB), R8
	MOVQ    $0x0202020202020202, AX
	MOVQ    AX, X7
	MOVLHPS X7, X7

next:
	MOVLQSX (BX), AX
	IMULQ   DX, AX
	MOVQ    (SI)(AX*1), R9
	MOVQ    8(SI)(AX*1), R10

	// The string has 1 to 14 bytes, and 16 can be read within its page.
	LEAQ -1(R10), AX
	CMPQ AX, $13
	JHI  other
	MOVL R9, AX
	ANDL $4095, AX
	CMPL AX, $4080
	JHI  other

	// No byte needs an escape. Those past the end are made all ones first.
	SHLQ     $5, R10
	MOVOU    (R9), X0
	MOVOU    (R8)(R10*1), X1
	POR      X1, X0
	MOVO     X0, X2
	PMINUB   X7, X2
	PCMPEQB  X0, X2
	PMOVMSKB X2, AX
	TESTL    AX, AX
	JNZ      other
	MOVOU    16(R8)(R10*1), X1
	PAND     X1, X0
	MOVOU    X0, (DI)

stored:
	ADDQ $4, BX
	ADDQ $16, DI
	DECQ CX
	JNZ  next
	RET

other:
	MOVQ $0, (DI)
	MOVQ $0xFE00000000000000, AX
	MOVQ AX, 8(DI)
	JMP  stored
