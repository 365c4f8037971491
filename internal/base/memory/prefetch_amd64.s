#include "textflag.h"

// func Prefetch(base Span, offsets *uint32, stride, n, reach int)
TEXT ·Prefetch(SB), NOSPLIT, $0-40
	MOVQ base_p+0(FP), AX
	MOVQ offsets+8(FP), SI
	MOVQ stride+16(FP), DX
	MOVQ n+24(FP), CX
	MOVQ reach+32(FP), BX
	TESTQ CX, CX
	JLE  done
	CMPQ BX, $64
	JGT  long
	ADDQ AX, BX

next:
	MOVL (SI), DI
	PREFETCHT0 (AX)(DI*1)
	PREFETCHT0 (BX)(DI*1)
	ADDQ DX, SI
	DECQ CX
	JNZ  next

done:
	RET

long:
	MOVL (SI), DI
	ADDQ AX, DI
	LEAQ (DI)(BX*1), R8

line:
	PREFETCHT0 (DI)
	ADDQ $64, DI
	CMPQ DI, R8
	JCS  line
	PREFETCHT0 (R8)
	ADDQ DX, SI
	DECQ CX
	JNZ  long
	RET
