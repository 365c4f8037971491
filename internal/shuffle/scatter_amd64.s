#include "go_asm.h"
#include "textflag.h"

// func scatterInVectors(from, to memory.Span, partitions []uint32, next []int64)
//
// SI is the record, CX its size and DI where it goes. BX counts the records down.
TEXT ·scatterInVectors(SB), NOSPLIT, $0-64
	MOVQ from_p+0(FP), SI
	MOVQ to_p+8(FP), R8
	MOVQ partitions_base+16(FP), R9
	MOVQ partitions_len+24(FP), BX
	MOVQ next_base+40(FP), R10
	MOVQ $-1, R11
	DECQ BX
	JS   done

record:
	MOVBLZX (SI), AX
	MOVBLZX 1(SI), CX
	CMPL    AX, $const_longMark
	JEQ     long
	LEAQ    const_shortHeader(AX)(CX*1), CX

place:
	MOVL (R9)(BX*4), DX
	MOVQ (R10)(DX*8), DI
	LEAQ (DI)(CX*1), AX
	MOVQ AX, (R10)(DX*8)
	ADDQ R8, DI

	// Hundreds of partitions are more than the processor follows by itself.
	PREFETCHT0 64(R8)(AX*1)
	CMPQ       CX, $32
	JHI        more

last:
	BZHIQ      CX, R11, AX
	KMOVD      AX, K1
	VMOVDQU8.Z (SI), K1, Y0
	VMOVDQU8   Y0, K1, (DI)
	ADDQ       CX, SI
	DECQ       BX
	JNS        record

done:
	VZEROUPPER
	RET

more:
	VMOVDQU (SI), Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	SUBQ    $32, CX
	CMPQ    CX, $32
	JHI     more
	JMP     last

long:
	MOVL 1(SI), AX
	MOVL 5(SI), CX
	LEAQ const_longHeader(AX)(CX*1), CX
	JMP  place
