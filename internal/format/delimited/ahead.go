package delimited

import (
	"fmt"
	"io"
)

const (
	aheadBuffers, aheadSize = 3, 128 << 10
	// minAhead is the size from which a file is worth a goroutine.
	minAhead = 256 << 10
)

// ahead decompresses on another goroutine, beside the parsing.
type ahead struct {
	source       io.ReadCloser
	filled, free chan []byte
	// err ended the source. It may be read once filled is closed.
	err            error
	buffer, unread []byte
}

func runAhead(source io.ReadCloser) *ahead {
	a := &ahead{source: source, filled: make(chan []byte, aheadBuffers), free: make(chan []byte, aheadBuffers)}
	for range aheadBuffers {
		a.free <- make([]byte, aheadSize)
	}
	go a.run()
	return a
}

func (a *ahead) run() {
	defer close(a.filled)
	defer func() {
		if cause := recover(); cause != nil {
			a.err = fmt.Errorf("%v", cause)
		}
	}()
	for buffer := range a.free {
		size := 0
		for n := 0; size < len(buffer) && a.err == nil; size += n {
			n, a.err = a.source.Read(buffer[size:])
		}
		a.filled <- buffer[:size]
		if a.err != nil {
			return
		}
	}
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.unread) == 0 {
		if a.buffer != nil {
			a.free <- a.buffer
		}
		if a.buffer = <-a.filled; a.buffer == nil {
			return 0, a.err
		}
		a.unread = a.buffer
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

// Close returns once the goroutine has ended.
func (a *ahead) Close() error {
	close(a.free)
	for range a.filled {
	}
	return a.source.Close()
}
