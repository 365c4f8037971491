package storage

import "errors"

// ErrCorrupt marks stored bytes that are not what was written.
var ErrCorrupt = errors.New("data is corrupt")
