#include "textflag.h"

TEXT ·Prefetch(SB), NOSPLIT, $0-16
	MOVQ       first+0(FP), AX
	MOVQ       distance+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (AX)(BX*1)
	RET
