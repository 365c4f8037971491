#include "textflag.h"

// func Prefetch(base Span, offsets *uint32, stride, n, reach int)
TEXT ·Prefetch(SB), NOSPLIT, $0-40
	MOVQ base_p+0(FP), AX
	MOVQ offsets+8(FP), SI
	MOVQ stride+16(FP), DX
	MOVQ n+24(FP), CX
	MOVQ reach+32(FP), BX
	ADDQ AX, BX
	TESTQ CX, CX
	JLE  done

next:
	MOVL (SI), DI
	PREFETCHT0 (AX)(DI*1)
	PREFETCHT0 (BX)(DI*1)
	ADDQ DX, SI
	DECQ CX
	JNZ  next

done:
	RET
