package spark

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/subprocess"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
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

// Pipelines has, by name, the functions that build a program's pipelines. Each must return the same plan on every machine.
type Pipelines map[string]func(args []string) (pipeline.Pipeline, error)

// Serve runs one task if Spark started this process, and then reports true: main should end, with a status other than 0
// after an error. Otherwise it returns at once. Of the options, a worker uses [job.Storage], [job.Scratch] and [job.Logger].
func Serve(ctx context.Context, pipelines Pipelines, options ...job.Option) (served bool, err error) {
	descriptor, err := strconv.Atoi(os.Getenv(workerVariable))
	if err != nil {
		return false, nil
	}
	var config engine.Config
	for _, o := range options {
		if set := opaque.Open(o); set != nil {
			set(&config)
		}
	}
	out := os.NewFile(uintptr(descriptor), "the link to Spark")
	subprocess.KeepFromChildren(out)
	w := &worker{in: bufio.NewReaderSize(os.Stdin, 1<<16), out: out}
	return true, errors.Join(w.serve(ctx, pipelines, config), out.Close())
}

type worker struct {
	in  io.Reader
	out io.Writer
	// broken is a failure of the link, after which Spark repeats the task.
	broken error
}

// receive returns nil at the end.
func (w *worker) receive() []byte {
	var f frame
	if w.broken = cmp.Or(w.broken, binary.Read(w.in, binary.LittleEndian, &f)); w.broken != nil || f.Kind == endFrame {
		return nil
	}
	message := make([]byte, f.Size)
	if _, w.broken = io.ReadFull(w.in, message); w.broken != nil {
		return nil
	}
	return message
}

func (w *worker) send(kind, partition int, message []byte) error {
	if w.broken = cmp.Or(w.broken, binary.Write(w.out, binary.LittleEndian, frame{int32(kind), int32(partition), uint64(len(message))})); w.broken == nil {
		_, w.broken = w.out.Write(message)
	}
	return w.broken
}

func (w *worker) blocks(yield func([]byte, error) bool) {
	for block := w.receive(); block != nil; block = w.receive() {
		if !yield(block, nil) {
			return
		}
	}
	if w.broken != nil {
		yield(nil, w.broken)
	}
}

func (w *worker) serve(ctx context.Context, pipelines Pipelines, config engine.Config) error {
	call, link := w.receive(), engine.Link{Brief: w.receive(), Assignment: w.receive(), Blocks: w.blocks, Send: w.send}
	report, err := engine.Work(ctx, func() (*plan.Graph, error) {
		var args []string
		if err := gob.NewDecoder(bytes.NewReader(call)).Decode(&args); err != nil {
			return nil, err
		} else if pipelines[args[0]] == nil {
			return nil, fmt.Errorf("the worker has no pipeline %q: it has %q", args[0], slices.Sorted(maps.Keys(pipelines)))
		}
		p, err := pipelines[args[0]](args[1:])
		return opaque.Open(p), err
	}, config, link)
	switch {
	case w.broken != nil || ctx.Err() != nil:
		return cmp.Or(w.broken, ctx.Err())
	case err != nil:
		return errors.Join(err, w.send(failedFrame, 0, report))
	}
	return w.send(succeededFrame, 0, report)
}
