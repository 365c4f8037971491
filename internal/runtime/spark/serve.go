package spark

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/base/subprocess"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
)

// workerVariable marks a worker, and holds the descriptor that it writes to. Standard output stays the program's own.
const workerVariable = "MR2_SPARK_WORKER"

// Builder returns the graph that the driver named.
type Builder func(name string, args []string) (*plan.Graph, error)

// Serve runs assignments, if Spark started this process, until one fails or its executor hangs up.
func Serve(ctx context.Context, config engine.Config, build Builder) (served bool, err error) {
	descriptor, err := strconv.Atoi(os.Getenv(workerVariable))
	if err != nil {
		return false, nil
	}
	out := os.NewFile(uintptr(descriptor), "the link to Spark")
	subprocess.KeepFromChildren(out)
	subprocess.Widen(os.Stdin)
	subprocess.Widen(out)
	return true, errors.Join(serve(ctx, &link{in: bufio.NewReader(os.Stdin), out: out}, config, build), out.Close())
}

var errHungUp = errors.New("the executor has hung up")

func serve(ctx context.Context, l *link, config engine.Config, build Builder) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Nothing comes while an assignment runs, unless it is the end: its attempt was killed, or the executor has died.
	next := make(chan struct{}, 1)
	l.atEnd = func() {
		go func() {
			if _, err := l.in.Peek(1); err != nil {
				cancel(errHungUp)
			} else {
				next <- struct{}{}
			}
		}()
	}
	w := &worker{link: l}
	err := exec.Protect(func() error {
		return w.begin(ctx, config, build, func(job *engine.Job) error {
			for {
				if err := w.work(job); err != nil {
					return err
				} else if err := l.send(succeededFrame, 0, pack(w.report)); err != nil {
					return err
				}
				select {
				case <-next:
					l.ended = false
				case <-ctx.Done():
					return nil
				}
			}
		})
	})
	if errors.Is(context.Cause(ctx), errHungUp) {
		return nil
	} else if l.broken != nil || ctx.Err() != nil {
		return cmp.Or(l.broken, ctx.Err())
	}
	w.report.Err = newRemoteError(err)
	return errors.Join(err, l.send(failedFrame, 0, pack(w.report)))
}

// begin builds the job that the first message describes, and calls work with what its assignments share.
func (w *worker) begin(ctx context.Context, config engine.Config, build Builder, work func(*engine.Job) error) error {
	var b brief
	if err := unpack(w.receive(), &b); err != nil {
		return err
	}
	graph, err := build(b.Pipeline, b.Args)
	if err != nil {
		return err
	}
	config.Pool, config.Limits = nil, pool.Limits{Memory: b.Memory, Workers: 1}
	config.Retries, config.TaskTimeout, config.Shrink = b.Retries, b.TaskTimeout, b.Shrink
	return engine.Work(ctx, b.JobID, graph, config, func(p *plan.Plan) error { return checkFingerprint(fingerprint(p), b.Plan) }, work)
}
