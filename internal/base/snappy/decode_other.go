//go:build !amd64

package snappy

import "github.com/klauspost/compress/s2"

// Decode fills all of dst with the block in src.
func Decode(dst, src []byte) error {
	if size, err := s2.DecodedLen(src); err != nil || size != len(dst) {
		return errCorrupt
	}
	_, err := s2.Decode(dst, src)
	return err
}
