#include "textflag.h"

// func Prefetch(base Span, offsets *uint32, stride, n, reach int)
TEXT ·Prefetch(SB), NOSPLIT, $0-40
	MOVD base_p+0(FP), R0
	MOVD offsets+8(FP), R1
	MOVD stride+16(FP), R2
	MOVD n+24(FP), R3
	MOVD reach+32(FP), R4

next:
	SUBS  $1, R3
	BLT   done
	MOVWU (R1), R5
	ADD   R0, R5
	PRFM  (R5), PLDL1KEEP
	ADD   R4, R5
	PRFM  (R5), PLDL1KEEP
	ADD   R2, R1
	B     next

done:
	RET
