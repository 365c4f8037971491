package storage

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"
)

// Envelope is a stored format whose first line names its kind and version, and has the XXH3 of all that follows.
type Envelope struct {
	Kind    string
	Version int
}

func (e Envelope) header(body []byte) []byte {
	return fmt.Appendf(nil, "mr2 %s %d %016x\n", e.Kind, e.Version, xxh3.Hash(body))
}

// Seal returns the bytes to store.
func (e Envelope) Seal(body []byte) []byte { return append(e.header(body), body...) }

// Open returns the body. Its error wraps ErrCorrupt, unless a later release has written the data.
func (e Envelope) Open(data []byte) ([]byte, error) {
	header, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(header), "mr2 "+e.Kind+" %d", &version); err == nil && version > e.Version {
		return nil, fmt.Errorf("it has format version %d and needs a newer mr2", version)
	}
	if string(header)+"\n" != string(e.header(body)) {
		return nil, fmt.Errorf("%w: wrong checksum", ErrCorrupt)
	}
	return body, nil
}
