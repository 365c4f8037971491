package spark

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/mr2/mr2/internal/base/subprocess"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
)

// workerVariable marks a worker, and holds the descriptor that it writes to. Standard output stays the program's own.
const workerVariable = "MR2_SPARK_WORKER"

// frame precedes each message of a worker, in either direction. driver.py has the same layout.
type frame struct {
	// Kind is a shuffle's number, or one of the constants.
	Kind, Partition int32
	Size            uint64
}

const (
	succeededFrame = -1
	failedFrame    = -2
	endFrame       = -3
)

// Serve runs one assignment if Spark started this process. build returns the graph that the driver named.
func Serve(ctx context.Context, config engine.Config, build func(name string, args []string) (*plan.Graph, error)) (served bool, err error) {
	descriptor, err := strconv.Atoi(os.Getenv(workerVariable))
	if err != nil {
		return false, nil
	}
	out := os.NewFile(uintptr(descriptor), "the link to Spark")
	subprocess.KeepFromChildren(out)
	l := &link{in: bufio.NewReaderSize(os.Stdin, 1<<16), out: out}
	return true, errors.Join(l.serve(ctx, config, build), out.Close())
}

func (l *link) serve(ctx context.Context, config engine.Config, build func(string, []string) (*plan.Graph, error)) error {
	w := &worker{link: l, report: report{Samples: map[int][]shuffle.Sample{}}}
	err := exec.Protect(func() error { return w.work(ctx, config, build) })
	switch w.report.Err = newRemoteError(err); {
	case l.broken != nil || ctx.Err() != nil:
		return cmp.Or(l.broken, ctx.Err())
	case err != nil:
		return errors.Join(err, l.send(failedFrame, 0, pack(w.report)))
	}
	return l.send(succeededFrame, 0, pack(w.report))
}

// link is a worker's connection to its executor.
type link struct {
	in  io.Reader
	out io.Writer
	// broken is a failure of the link, after which Spark repeats the task.
	broken error
}

// receive returns nil at the end.
func (l *link) receive() []byte {
	var f frame
	if l.broken = cmp.Or(l.broken, binary.Read(l.in, binary.LittleEndian, &f)); l.broken != nil || f.Kind == endFrame {
		return nil
	}
	message := make([]byte, f.Size)
	if _, l.broken = io.ReadFull(l.in, message); l.broken != nil {
		return nil
	}
	return message
}

func (l *link) send(kind, partition int, message []byte) error {
	if l.broken = cmp.Or(l.broken, binary.Write(l.out, binary.LittleEndian, frame{int32(kind), int32(partition), uint64(len(message))})); l.broken == nil {
		_, l.broken = l.out.Write(message)
	}
	return l.broken
}

func (l *link) blocks(yield func([]byte, error) bool) {
	for block := l.receive(); block != nil; block = l.receive() {
		if !yield(block, nil) {
			return
		}
	}
	if l.broken != nil {
		yield(nil, l.broken)
	}
}
