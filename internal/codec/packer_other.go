//go:build !amd64

package codec

import "github.com/mr2/mr2/internal/batch"

const canPack = false

func packInVectors(*byte, int, *instruction, batch.Vector, batch.Vector, *int32, int, byte) (n, size int) {
	return 0, 0
}
