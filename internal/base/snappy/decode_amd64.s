#include "textflag.h"

// A tag reads and writes up to 64 bytes, in moves of 16 that may begin at its last byte.
#define MARGIN 80

#define TAG AX
#define OFFSET BX
#define LENGTH CX
#define FROM DX
#define SRC SI
#define DST DI
#define DST_START R8
#define DST_LIMIT R9
#define SRC_LIMIT R10
#define MEANINGS R11
#define NEXT_SRC R12
#define NEXT_TAG R13

// func decodeCommonTags(meanings *[256]meaning, dst, src []byte, written int) (nowWritten, read int)
TEXT ·decodeCommonTags(SB), NOSPLIT, $0-80
	MOVQ    meanings+0(FP), MEANINGS
	MOVQ    dst_base+8(FP), DST_START
	MOVQ    dst_len+16(FP), DST_LIMIT
	MOVQ    src_base+32(FP), SRC
	MOVQ    src_len+40(FP), SRC_LIMIT
	MOVQ    written+56(FP), DST
	ADDQ    DST_START, DST
	LEAQ    -MARGIN(DST_START)(DST_LIMIT*1), DST_LIMIT
	LEAQ    -MARGIN(SRC)(SRC_LIMIT*1), SRC_LIMIT
	MOVQ    SRC, NEXT_SRC
	MOVBLZX (SRC), NEXT_TAG
	PCALIGN $32

next:
	MOVQ NEXT_SRC, SRC
	MOVL NEXT_TAG, TAG
	CMPQ SRC, SRC_LIMIT
	JGE  done
	CMPQ DST, DST_LIMIT
	JGE  done

	// Load the tag after a literal and that after a copy, and then choose. Nothing else delays the next turn.
	MOVL    TAG, R14
	MOVL    TAG, R15
	SHRL    $2, R14
	ANDL    $3, R15
	MOVBLZX 2(SRC)(R14*1), CX
	MOVBLZX 1(SRC)(R15*1), NEXT_TAG
	LEAQ    1(SRC), FROM
	LEAQ    1(FROM)(R14*1), R14
	LEAQ    (FROM)(R15*1), NEXT_SRC
	CMOVLEQ CX, NEXT_TAG
	CMOVQEQ R14, NEXT_SRC

	SHLL    $4, TAG
	MOVWLZX (FROM), OFFSET
	ANDL    0(MEANINGS)(TAG*1), OFFSET
	ORL     4(MEANINGS)(TAG*1), OFFSET
	MOVL    8(MEANINGS)(TAG*1), LENGTH
	MOVQ    DST, R14
	SUBQ    OFFSET, R14
	CMPQ    R14, DST_START
	JLT     done
	TESTL   R15, R15
	CMOVQNE R14, FROM
	CMPL    OFFSET, 12(MEANINGS)(TAG*1)
	JCS     overlapping

	MOVOU (FROM), X0
	MOVOU X0, (DST)
	CMPL  LENGTH, $16
	JHI   long
	ADDQ  LENGTH, DST
	JMP   next

long:
	MOVOU 16(FROM), X0
	MOVOU 32(FROM), X1
	MOVOU 48(FROM), X2
	MOVOU X0, 16(DST)
	MOVOU X1, 32(DST)
	MOVOU X2, 48(DST)
	ADDQ  LENGTH, DST
	JMP   next

overlapping:
	TESTL OFFSET, OFFSET
	JEQ   done
	MOVQ  DST, R14
	ADDQ  LENGTH, DST
	CMPL  OFFSET, $8
	JEQ   repeatWord

	// Each move doubles the pattern, until it fills one.
double:
	CMPL  OFFSET, $16
	JCC   repeat
	MOVOU (FROM), X0
	MOVOU X0, (R14)
	ADDQ  OFFSET, R14
	ADDL  OFFSET, OFFSET
	CMPQ  R14, DST
	JLT   double
	JMP   next

repeat:
	MOVOU (FROM), X0
	MOVOU X0, (R14)
	ADDQ  $16, FROM
	ADDQ  $16, R14
	CMPQ  R14, DST
	JLT   repeat
	JMP   next

	// A run of one 64-bit value.
repeatWord:
	MOVQ       (FROM), X0
	PUNPCKLQDQ X0, X0
	MOVOU      X0, (R14)
	MOVOU      X0, 16(R14)
	MOVOU      X0, 32(R14)
	MOVOU      X0, 48(R14)
	JMP        next

done:
	SUBQ DST_START, DST
	SUBQ src_base+32(FP), SRC
	MOVQ DST, nowWritten+64(FP)
	MOVQ SRC, read+72(FP)
	RET
