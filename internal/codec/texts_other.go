//go:build !amd64

package codec

import "github.com/mr2/mr2/internal/batch"

// setShortTexts is appendShortTexts for the first column.
func setShortTexts(dst []Words, column batch.Vector, rows []int32) {
	clear(dst)
	appendShortTexts(dst, column, rows)
}
