#include "go_asm.h"
#include "textflag.h"

// R8 has the bits, and the low six of R9 their count. SI is the input and DI the output. AX is an entry.

#define REFILL \
	SHLXQ R9, (SI), CX \
	ORQ   CX, R8       \
	MOVL  R9, CX       \
	NOTL  CX           \
	ANDL  $56, CX      \
	SHRL  $3, CX       \
	ADDQ  CX, SI       \
	ORL   $56, R9

#define TAKE \
	SHRXQ AX, R8, R8 \
	SUBL  AX, R9

#define LOOK_UP(bits, table) \
	MOVL R8, AX             \
	ANDL $((1<<bits)-1), AX \
	MOVL (table)(R10)(AX*4), AX

#define LOOK_UP_FURTHER(bits, table) \
	SHRQ $bits, R8                          \
	SUBL $bits, R9                          \
	MOVL R8, CX                             \
	ANDL $((1<<(const_maxCode-bits))-1), CX \
	SHRL $16, AX                            \
	ADDL CX, AX                             \
	MOVL (table)(R10)(AX*4), AX

#define LITERAL \
	TAKE          \
	SHRL $16, AX  \
	MOVB AX, (DI) \
	INCQ DI       \
	LOOK_UP(const_symbolBits, codes_symbols)

// PLUS_EXTRA takes the entry's bits too.
#define PLUS_EXTRA(to) \
	BZHIQ AX, R8, to \
	TAKE             \
	RORXL $8, AX, CX \
	SHRXQ CX, to, to \
	RORXL $16, AX, CX \
	MOVWLZX CX, CX   \
	ADDQ  CX, to

// func decodeInRegisters(r *Reader, limit int) (last entry)
//
// After a refill all 64 bits are input, and a round takes at most 48. So the next entry is looked up before the next refill.
TEXT ·decodeInRegisters(SB), NOSPLIT, $0-20
	MOVQ r+0(FP), R15
	LEAQ Reader_codes(R15), R10
	MOVQ (Reader_input+input_bits)(R15), R8
	MOVQ (Reader_input+input_count)(R15), R9
	MOVQ (Reader_input+input_buffer)(R15), R11
	MOVQ (Reader_input+input_at)(R15), SI
	ADDQ R11, SI
	ADDQ limit+8(FP), R11
	MOVQ Reader_out(R15), R12
	MOVQ Reader_end(R15), DI
	ADDQ R12, DI
	MOVQ Reader_first(R15), R13
	ADDQ R12, R13
	ADDQ $(const_history+const_chunkSize), R12
	CMPQ SI, R11
	JGE  paused
	CMPQ DI, R12
	JGE  paused
	REFILL
	LOOK_UP(const_symbolBits, codes_symbols)
	JMP  symbol

round:
	CMPQ SI, R11
	JGE  paused
	CMPQ DI, R12
	JGE  paused
	REFILL

symbol:
	TESTL $const_isLiteral, AX
	JZ    other
	LITERAL
	TESTL $const_isLiteral, AX
	JZ    refill
	LITERAL
	TESTL $const_isLiteral, AX
	JZ    refill

literal:
	LITERAL
	JMP round

refill:
	REFILL

other:
	TESTL $const_isSpecial, AX
	JNZ   special

match:
	PLUS_EXTRA(BX)
	LOOK_UP(const_distanceBits, codes_distances)
	TESTL $const_isSpecial, AX
	JNZ   specialDistance

distance:
	PLUS_EXTRA(DX)
	LOOK_UP(const_symbolBits, codes_symbols)
	MOVQ DI, R14
	SUBQ DX, R14
	CMPQ R14, R13
	JLT  corrupt
	ADDQ DI, BX
	CMPQ DX, $16
	JLT  overlapping

copy:
	MOVOU (R14), X0
	MOVOU X0, (DI)
	MOVOU 16(R14), X0
	MOVOU X0, 16(DI)
	ADDQ  $32, R14
	ADDQ  $32, DI
	CMPQ  DI, BX
	JLT   copy
	MOVQ  BX, DI
	JMP   round

overlapping:
	MOVBLZX (R14), CX
	MOVB    CX, (DI)
	INCQ    R14
	INCQ    DI
	CMPQ    DI, BX
	JLT     overlapping
	JMP     round

special:
	TESTL $const_isSubtable, AX
	JZ    stopped
	LOOK_UP_FURTHER(const_symbolBits, codes_symbols)
	TESTL $const_isLiteral, AX
	JNZ   literal
	TESTL $const_isSpecial, AX
	JZ    match

stopped:
	TAKE
	JMP done

specialDistance:
	TESTL $const_isSubtable, AX
	JZ    corrupt
	LOOK_UP_FURTHER(const_distanceBits, codes_distances)
	TESTL $const_isSpecial, AX
	JZ    distance

corrupt:
	MOVL $const_isSpecial, AX
	JMP  done

paused:
	XORL AX, AX

done:
	MOVL AX, last+16(FP)
	ANDL $63, R9
	MOVQ R8, (Reader_input+input_bits)(R15)
	MOVQ R9, (Reader_input+input_count)(R15)
	SUBQ (Reader_input+input_buffer)(R15), SI
	MOVQ SI, (Reader_input+input_at)(R15)
	SUBQ Reader_out(R15), DI
	MOVQ DI, Reader_end(R15)
	RET
