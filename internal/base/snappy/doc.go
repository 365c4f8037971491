// Package snappy decodes Snappy's blocks. A page of numbers has a tag for every few bytes, of kinds that no processor predicts,
// so the loop for amd64 does not branch on them, and with AVX-512 it reads 16 at once.
// Elsewhere this is the decoder of klauspost/compress.
package snappy

import "errors"

var errCorrupt = errors.New("snappy: corrupt input")
