#include "textflag.h"

// Tags become a list of moves, which are made afterwards, so that no move waits for its addresses.
//
// Each turn lists the tags that start in the next 32 bytes. There are at most 16, one in each lane of 32 bits. Every byte is taken
// for a tag, which gives the place of the next one. Composing that table with itself gives the places after 2, 4, 8 and 16 tags,
// and so those of all the real ones. Only the place of the first depends on the turn before.
//
// The turn's bytes are copied to the end of dst, so that a literal too is a move within dst.

#define STRIDE 32
#define TURNS 16
#define MOVE_SIZE 32
#define LITERALS (TURNS*STRIDE+128)
#define MARGIN (LITERALS+(16*TURNS+1)*MOVE_SIZE)

// A tag that cannot be taken leads here, as does any literal whose length follows it.
#define DEAD_END 62

#define SRC SI
#define DST DI
#define WRITTEN DX
#define LITERALS_START R8
#define DST_LIMIT R9
#define SRC_LIMIT R10
#define LITERAL R11
#define COUNT R12
#define LITERALS_LIMIT R13
#define HAS_LONG R15

// The list.
#define FROMS 0
#define TOS (4*16*(TURNS+1))

#define PLACES Z6
#define NEXT_FIRST Z7
#define TAGS Z8
#define LENGTH Z9
#define BEFORE Z10
#define OFFSET Z11
#define END Z12
#define START Z13
#define FIRST Z14
#define ZERO Z15
#define IS_COPY K3

DATA counting<>+0(SB)/8, $0x0706050403020100
DATA counting<>+8(SB)/8, $0x0F0E0D0C0B0A0908
DATA counting<>+16(SB)/8, $0x1716151413121110
DATA counting<>+24(SB)/8, $0x1F1E1D1C1B1A1918
DATA counting<>+32(SB)/8, $0x2726252423222120
DATA counting<>+40(SB)/8, $0x2F2E2D2C2B2A2928
DATA counting<>+48(SB)/8, $0x3736353433323130
DATA counting<>+56(SB)/8, $0x3F3E3D3C3B3A3938
GLOBL counting<>(SB), RODATA|NOPTR, $64

#define SPREAD(value, to) \
	MOVL         $value, AX \
	VPBROADCASTD AX, to

#define MASK(value, to) \
	MOVQ  $value, AX \
	KMOVQ AX, to

#define ADD_EARLIER(shift) \
	VALIGND $shift, ZERO, END, Z1 \
	VPADDD  Z1, END, END

#define MOVE(i, through) \
	MOVL    FROMS+4*i(SP)(CX*4), AX \
	MOVL    TOS+4*i(SP)(CX*4), BX   \
	VMOVDQU (DST)(AX*1), through    \
	VMOVDQU through, (DST)(BX*1)

#define MOVE_FOUR(through) \
	MOVE(0, through) \
	MOVE(1, through) \
	MOVE(2, through) \
	MOVE(3, through) \
	ADDQ $4, CX      \
	CMPQ CX, COUNT

// func decodeInVectors(dst, src []byte, written int) (nowWritten, read int)
TEXT ·decodeInVectors(SB), 0, $2176-72
	MOVQ dst_base+0(FP), DST
	MOVQ dst_len+8(FP), AX
	MOVQ src_base+24(FP), SRC
	MOVQ src_len+32(FP), SRC_LIMIT
	MOVQ written+48(FP), WRITTEN
	LEAQ -MARGIN(AX), DST_LIMIT
	LEAQ -LITERALS(AX), LITERALS_START
	LEAQ (TURNS*STRIDE)(LITERALS_START), LITERALS_LIMIT
	LEAQ -(TURNS*STRIDE+64)(SRC)(SRC_LIMIT*1), SRC_LIMIT

	VMOVDQU64 counting<>(SB), Z16
	SPREAD(0x03030303, Z17)
	SPREAD(0x3F3F3F3F, Z18)
	SPREAD(0x40030202, Z19) // The size of each kind of tag, beside a literal's length less one.
	SPREAD(STRIDE*0x01010101, Z20)
	SPREAD(0x00020100, Z21)
	SPREAD(1, Z22)
	SPREAD(3, Z23)
	SPREAD(7, Z24)
	SPREAD(63, Z25)
	SPREAD(0xFF, Z26)
	SPREAD(0x700, Z27)
	SPREAD(0xFFFF, Z28)
	SPREAD(MOVE_SIZE, Z29)
	SPREAD(15, Z30) // The last lane, and the longest tag that is taken for short.
	SPREAD(DEAD_END*0x01010101, Z31)

	// The bytes of the lanes whose numbers have each bit.
	MASK(0xF0F0F0F0F0F0F0F0, K4)
	MASK(0xFF00FF00FF00FF00, K5)
	MASK(0xFFFF0000FFFF0000, K6)
	MASK(0xFFFFFFFF00000000, K7)
	VPXORD       ZERO, ZERO, ZERO
	VPXORD       FIRST, FIRST, FIRST
	VPBROADCASTD WRITTEN, BEFORE

list:
	CMPQ SRC, SRC_LIMIT
	JGE  done
	CMPQ WRITTEN, DST_LIMIT
	JGE  done
	MOVQ LITERALS_START, LITERAL
	XORL COUNT, COUNT
	XORL HAS_LONG, HAS_LONG
	PCALIGN $32

turn:
	// Z1 is the place of the next tag, and past the stride a byte's own.
	VMOVDQU64 (SRC), Z0
	VMOVDQU64 Z0, (DST)(LITERAL*1)
	VPANDD    Y17, Y0, Y1
	VPSRLW    $2, Y0, Y2
	VPANDD    Y18, Y2, Y2
	VPTESTNMB Y1, Y1, K1
	VPSHUFB   Y1, Y19, Y1
	VPADDB    Y2, Y1, K1, Y1
	VPADDB    Z16, Z1, Z1
	VPMINUB   Z31, Z1, Z1
	VPERMB    Z1, Z1, Z2
	VPERMB    Z2, Z2, Z3
	VPERMB    Z3, Z3, Z4
	VPERMB    Z4, Z4, Z5
	VPERMB    Z5, FIRST, NEXT_FIRST
	VMOVD     X7, AX
	CMPB      AL, $DEAD_END
	JEQ       move
	VMOVDQA64 FIRST, PLACES
	VPERMB    Z1, PLACES, K4, PLACES
	VPERMB    Z2, PLACES, K5, PLACES
	VPERMB    Z3, PLACES, K6, PLACES
	VPERMB    Z4, PLACES, K7, PLACES

	// A lane has a tag and the next two bytes. Those past the stride get a length of 0. K2 marks the copies of the short kind.
	VPADDB     Z21, PLACES, Z1
	VPERMB     Z0, Z1, TAGS
	VPCMPUD    $1, Z20, PLACES, K1
	KMOVW      K1, BX
	VPANDD     Z23, TAGS, Z1
	VPCMPEQD   Z22, Z1, K2
	VPTESTMD   Z1, Z1, K1, IS_COPY
	VPSRLD     $2, TAGS, LENGTH
	VPANDD     Z25, LENGTH, LENGTH
	VPANDD     Z24, LENGTH, K2, LENGTH
	VPADDD     Z23, LENGTH, K2, LENGTH
	VPADDD.Z   Z22, LENGTH, K1, LENGTH
	VPSRLD     $8, TAGS, OFFSET
	VPANDD     Z28, OFFSET, OFFSET
	VPSLLD     $3, TAGS, Z1
	VPANDD     Z27, Z1, Z1
	VPTERNLOGD $0xEC, Z26, Z1, K2, OFFSET // OFFSET&0xFF | Z1
	VMOVDQA64  LENGTH, END
	ADD_EARLIER(15)
	ADD_EARLIER(14)
	ADD_EARLIER(12)
	ADD_EARLIER(8)
	VPADDD     BEFORE, END, END
	VPSUBD     LENGTH, END, START

	// Z2 is where each tag's bytes are.
	LEAL         1(LITERAL), AX
	VPBROADCASTD AX, Z1
	VPANDD       Z26, PLACES, Z2
	VPADDD       Z1, Z2, Z2
	VPSUBD       OFFSET, START, IS_COPY, Z2

	// One move must do for each tag, and a copy must start in what has been written. So Z1 and Z2 may not be negative.
	VMOVDQA64 Z29, Z1
	VPMINUD   Z29, OFFSET, IS_COPY, Z1
	VPSUBD    LENGTH, Z1, Z1
	VPORD     Z2, Z1, Z1
	VPMOVD2M  Z1, K1
	KORTESTW  K1, K1
	JNE       move

	VMOVDQU32 Z2, FROMS(SP)(COUNT*4)
	VMOVDQU32 START, TOS(SP)(COUNT*4)
	VPCMPUD   $6, Z30, LENGTH, K1
	KMOVW     K1, AX
	ORL       AX, HAS_LONG
	POPCNTL   BX, BX
	ADDQ      BX, COUNT
	VPERMD    END, Z30, BEFORE
	VPSUBB    Z20, NEXT_FIRST, FIRST
	ADDQ      $STRIDE, SRC
	ADDQ      $STRIDE, LITERAL
	CMPQ      LITERAL, LITERALS_LIMIT
	JLT       turn

move:
	// The moves past the last copy the next bytes onto themselves.
	VMOVDQU32 BEFORE, FROMS(SP)(COUNT*4)
	VMOVDQU32 BEFORE, TOS(SP)(COUNT*4)
	VMOVD     X10, WRITTEN
	XORL      CX, CX
	TESTL     HAS_LONG, HAS_LONG
	JNE       long

short:
	MOVE_FOUR(X0)
	JLT short
	JMP moved

long:
	MOVE_FOUR(Y0)
	JLT long

moved:
	CMPQ LITERAL, LITERALS_LIMIT
	JGE  list

done:
	VMOVD   X14, AX
	MOVBLZX AL, AX
	ADDQ    AX, SRC
	SUBQ    src_base+24(FP), SRC
	MOVQ    WRITTEN, nowWritten+56(FP)
	MOVQ    SRC, read+64(FP)
	VZEROUPPER
	RET
