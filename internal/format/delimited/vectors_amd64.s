#include "textflag.h"
#include "go_asm.h"

// fromEnd numbers 16 bytes from the last, which is 1.
DATA fromEnd<>+0(SB)/8, $0x090A0B0C0D0E0F10
DATA fromEnd<>+8(SB)/8, $0x0102030405060708
GLOBL fromEnd<>(SB), RODATA|NOPTR, $16

// lanes spreads the low byte of each of four integers over a lane.
DATA lanes<>+0(SB)/8, $0
DATA lanes<>+8(SB)/8, $0
DATA lanes<>+16(SB)/8, $0x0404040404040404
DATA lanes<>+24(SB)/8, $0x0404040404040404
DATA lanes<>+32(SB)/8, $0x0808080808080808
DATA lanes<>+40(SB)/8, $0x0808080808080808
DATA lanes<>+48(SB)/8, $0x0C0C0C0C0C0C0C0C
DATA lanes<>+56(SB)/8, $0x0C0C0C0C0C0C0C0C
GLOBL lanes<>(SB), RODATA|NOPTR, $64

#define SPREAD(value, to) \
	MOVQ         $value, AX \
	VPBROADCASTQ AX, to

// func readDigitsInVectors(window *byte, fields *span, width int, digits *int64, fours int, form *numberForm)
//
// Each of four lanes takes the 16 bytes that end with a field. If any is no number, all four get noDigits.
TEXT ·readDigitsInVectors(SB), NOSPLIT, $0-48
	MOVQ            window+0(FP), SI
	MOVQ            fields+8(FP), BX
	MOVQ            width+16(FP), DX
	MOVQ            digits+24(FP), DI
	MOVQ            fours+32(FP), CX
	MOVQ            form+40(FP), R8
	SHLQ            $2, DX
	LEAQ            (DX)(DX*2), R9
	VBROADCASTI32X4 numberForm_zeros(R8), Z16
	VBROADCASTI32X4 numberForm_spans(R8), Z17
	VBROADCASTI32X4 numberForm_order(R8), Z18
	KMOVQ           numberForm_needed(R8), K6
	KMOVQ           numberForm_barred(R8), K7
	VBROADCASTI32X4 fromEnd<>(SB), Z19
	VMOVDQU64       lanes<>(SB), Z20
	SPREAD(0x0001FFFF0001FFFF, Z21) // An end less a start
	SPREAD(0x000000FF000000FF, Z22)
	SPREAD(0x2D2D2D2D2D2D2D2D, Z23) // '-'
	SPREAD(0x010A010A010A010A, Z24)
	SPREAD(0x0001006400010064, Z25)
	SPREAD(0x0001271000012710, Z26)
	SPREAD(100000000, Z27)
	SPREAD(0x8000000000000000, Z28)
	VPXORQ          Z29, Z29, Z29
	MOVQ            $0x06040200, AX
	VMOVQ           AX, X0
	VPMOVZXBQ       X0, Z30         // The low word of each lane

next:
	MOVWLZX      2(BX), AX
	MOVWLZX      2(BX)(DX*1), R10
	MOVWLZX      2(BX)(DX*2), R11
	MOVWLZX      2(BX)(R9*1), R12
	VMOVDQU      -16(SI)(AX*1), X0
	VINSERTI32X4 $1, -16(SI)(R10*1), Z0, Z0
	VINSERTI32X4 $2, -16(SI)(R11*1), Z0, Z0
	VINSERTI32X4 $3, -16(SI)(R12*1), Z0, Z0
	VMOVD        (BX), X1
	VPINSRD      $1, (BX)(DX*1), X1, X1
	VPINSRD      $2, (BX)(DX*2), X1, X1
	VPINSRD      $3, (BX)(R9*1), X1, X1
	VPMADDWD     X21, X1, X1
	VPMINUD      X22, X1, X1
	VPERMB       Z1, Z20, Z1

	// K1 has the bytes of the numbers, and K2 their signs.
	VPCMPUB  $2, Z1, Z19, K1
	VPCMPEQB Z1, Z19, K2
	VPCMPEQB Z23, Z0, K2, K2
	KANDNQ   K1, K2, K1

	// K3 has what is wrong.
	VPSUBB.Z Z16, Z0, K1, Z0
	VPCMPUB  $6, Z17, Z0, K3
	KANDNQ   K6, K1, K4
	KANDQ    K7, K1, K5
	KORQ     K4, K3, K3
	KORQ     K5, K3, K3

	// Two digits, four, eight and sixteen.
	VPSHUFB    Z18, Z0, Z0
	VPMADDUBSW Z24, Z0, Z0
	VPMADDWD   Z25, Z0, Z0
	VPACKUSDW  Z0, Z0, Z0
	VPMADDWD   Z26, Z0, Z0
	VPSRLQ     $32, Z0, Z1
	VPMULUDQ   Z27, Z0, Z0
	VPADDQ     Z1, Z0, Z0

	// K2 becomes the lanes that are negative, and K4 those of them that are zero.
	VPMOVM2B  K2, Z1
	VPSHUFD   $0x4E, Z1, Z2
	VPORQ     Z2, Z1, Z1
	VPTESTMQ  Z1, Z1, K2
	VPTESTNMQ Z0, Z0, K2, K4
	VPSUBQ    Z0, Z29, K2, Z0
	VPERMQ    Z0, Z30, Z0
	KORTESTQ  K3, K4
	JZ        store
	VMOVDQA64 Y28, Y0

store:
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	LEAQ    (BX)(DX*4), BX
	DECQ    CX
	JNZ     next
	VZEROUPPER
	RET

// func cutWithoutQuotes(window *byte, marks []uint16, fields *span, rows []batchRow, width, separator, at, limit int) (n, used, next int)
//
// SI is the window, BX the row's first mark, DI its first field, R8 the row and R9 its start. R10 counts the fields before the last.
TEXT ·cutWithoutQuotes(SB), NOSPLIT, $0-120
	MOVQ window+0(FP), SI
	MOVQ marks_base+8(FP), BX
	MOVQ fields+32(FP), DI
	MOVQ rows_base+40(FP), R8
	MOVQ width+64(FP), R10
	MOVQ separator+72(FP), DX
	MOVQ at+80(FP), R9
	MOVQ marks_len+16(FP), R13
	SUBQ R10, R13
	LEAQ (BX)(R13*2), R13 // The last mark that a row can start at
	DECQ R10
	XORQ R12, R12

row:
	CMPQ R12, rows_len+48(FP)
	JGE  done
	CMPQ R9, limit+88(FP)
	JGE  done
	CMPQ BX, R13
	JHI  done
	MOVQ R9, R11
	XORQ CX, CX
	JMP  more

field:
	CMPB DX, (SI)(AX*1)
	JNE  done
	LEAQ 1(AX), R11
	INCQ CX

more:
	MOVWLZX (BX)(CX*2), AX
	MOVW    R11, span_start(DI)(CX*4)
	MOVW    AX, span_end(DI)(CX*4)
	CMPQ    CX, R10
	JLT     field

	// The window ends with a newline, so a byte follows any other.
	CMPB (SI)(AX*1), $10
	JEQ  ended
	CMPW (SI)(AX*1), $0x0A0D
	JNE  done
	INCQ AX
	ADDQ $2, BX

ended:
	MOVQ R9, batchRow_start(R8)
	MOVB $0, batchRow_unusual(R8)
	LEAQ 1(AX), R9
	LEAQ 2(BX)(R10*2), BX
	LEAQ 4(DI)(R10*4), DI
	ADDQ $batchRow__size, R8
	INCQ R12
	JMP  row

done:
	SUBQ marks_base+8(FP), BX
	SHRQ $1, BX
	MOVQ R12, n+96(FP)
	MOVQ BX, used+104(FP)
	MOVQ R9, next+112(FP)
	RET
