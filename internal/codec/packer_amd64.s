#include "go_asm.h"
#include "textflag.h"

// DISPATCH loads the next instruction's field into SI, and jumps to its code. The usual kinds come first.
#define DISPATCH \
	MOVL (R8), AX               \
	MOVL 4(R8), SI              \
	ADDQ $8, R8                 \
	ADDQ R9, SI                 \
	CMPL AX, $const_packKeyText \
	JCS  wide                   \
	JEQ  keyText                \
	CMPL AX, $const_packEndOfKey \
	JCS  valueText              \
	JEQ  endOfKey               \
	JMP  rarer

// func packInVectors(dst *byte, limit int, program *instruction, keys, values batch.Vector, rows *int32, count int, tag byte) (n, size int)
//
// DI is the end of what is written, R10 the start of the pair and R11 that of its value. R9 is the key or the value
// whose fields are being encoded, and R12 counts the pairs.
TEXT ·packInVectors(SB), NOSPLIT, $0-96
	MOVQ         dst+0(FP), DI
	MOVQ         limit+8(FP), R13
	ADDQ         DI, R13
	XORL         R12, R12
	MOVL         $const_escape, AX
	VPBROADCASTB AX, Z1

pair:
	MOVQ    DI, R10
	CMPQ    DI, R13
	JCC     done
	CMPQ    R12, count+64(FP)
	JGE     done
	MOVQ    rows+56(FP), AX
	MOVLQSX (AX)(R12*4), R15
	MOVQ    keys_Stride+32(FP), R9
	IMULQ   R15, R9
	ADDQ    keys_First_p+24(FP), R9
	MOVQ    program+16(FP), R8
	ADDQ    $2, DI
	DISPATCH

wide:
	MOVQ (SI), DX

integer:
	MOVQ   DX, BX
	SARQ   $63, BX
	MOVQ   DX, AX
	XORQ   BX, AX
	LZCNTQ AX, AX
	ANDL   $0x78, AX
	SHLXQ  AX, DX, DX
	BSWAPQ DX
	MOVQ   DX, 1(DI)
	SHRL   $3, AX
	MOVL   $(const_zeroTag+8), CX
	SUBL   AX, CX
	XORL   BX, CX
	MOVB   CX, (DI)
	ADDQ   $9, DI
	SUBQ   AX, DI
	DISPATCH

keyText:
	MOVQ       8(SI), CX
	MOVQ       (SI), SI
	CMPQ       CX, $64
	JHI        done
	MOVQ       $-1, AX
	BZHIQ      CX, AX, AX
	KMOVQ      AX, K1
	VMOVDQU8.Z (SI), K1, Z0
	VPCMPUB    $2, Z1, Z0, K1, K2
	KORTESTQ   K2, K2
	JNZ        done
	VMOVDQU8   Z0, (DI)
	MOVB       $const_stringEnd, (DI)(CX*1)
	LEAQ       1(DI)(CX*1), DI
	DISPATCH

valueText:
	MOVQ 8(SI), CX
	MOVQ (SI), SI
	LEAL 1(CX), AX
	MOVB AX, (DI)
	INCQ DI
	CMPQ CX, $64
	JHI  longText

lastOfText:
	MOVQ       $-1, AX
	BZHIQ      CX, AX, AX
	KMOVQ      AX, K1
	VMOVDQU8.Z (SI), K1, Z0
	VMOVDQU8   Z0, (DI)
	ADDQ       CX, DI
	DISPATCH

longText:
	CMPQ CX, $const_maxQuickText
	JLS  moreOfText
	CMPQ CX, $254
	JHI  done

	// The length is a varint of two bytes. Its first has the high bit set already.
	MOVB $1, (DI)
	INCQ DI

moreOfText:
	VMOVDQU8 (SI), Z0
	VMOVDQU8 Z0, (DI)
	ADDQ     $64, SI
	ADDQ     $64, DI
	SUBQ     $64, CX
	CMPQ     CX, $64
	JHI      moreOfText
	JMP      lastOfText

endOfKey:
	MOVQ  DI, R11
	LEAQ  -2(DI), AX
	SUBQ  R10, AX
	CMPQ  AX, $254
	JHI   done
	MOVB  AX, (R10)
	MOVQ  values_Stride+48(FP), R9
	IMULQ R15, R9
	ADDQ  values_First_p+40(FP), R9
	DISPATCH

rarer:
	CMPL    AX, $const_packInt32
	JCS     endOfValue
	JHI     rarest
	MOVLQSX (SI), DX
	JMP     integer

endOfValue:
	MOVQ DI, AX
	SUBQ R11, AX
	CMPQ AX, $254
	JHI  done
	MOVB AX, 1(R10)
	INCQ R12
	JMP  pair

rarest:
	CMPL AX, $const_packFloat64
	JEQ  float
	JHI  tagged

	// A decimal whose digits fit a word, and which has not overflowed.
	MOVQ    (SI), DX
	MOVQ    DX, AX
	SARQ    $63, AX
	CMPQ    AX, 8(SI)
	JNE     done
	MOVBLSX 16(SI), AX
	INCL    AX
	JLE     done
	MOVB    AX, (DI)
	INCQ    DI
	JMP     integer

float:
	MOVQ (SI), AX
	MOVQ AX, (DI)
	ADDQ $8, DI
	DISPATCH

tagged:
	MOVB tag+72(FP), AX
	MOVB AX, (DI)
	INCQ DI
	DISPATCH

done:
	SUBQ dst+0(FP), R10
	MOVQ R12, n+80(FP)
	MOVQ R10, size+88(FP)
	VZEROUPPER
	RET
