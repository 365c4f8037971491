package job

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Stream runs a chain each time it is ranged over, and yields its pairs in task
// order, each task's once it has succeeded. If the job fails, its error comes
// last, and the pairs before it cannot be taken back. Breaking out cancels the
// job and waits for it. A slow consumer holds no worker and causes no timeout.
func Stream[K, V any](ctx context.Context, b pipeline.Builder[K, V], options ...Option) iter.Seq2[pipeline.Pair[K, V], error] {
	return func(yield func(pipeline.Pair[K, V], error) bool) {
		q := &queue{parts: map[int]part{}, changed: make(chan struct{})}
		running, err := Submit(ctx, alone(b, q.sink()), options...)
		if err != nil {
			yield(pipeline.Pair[K, V]{}, err)
			return
		}
		defer func() {
			running.Kill()
			<-running.Done()
			q.free()
		}()
		var pair pipeline.Pair[K, V]
		var arena schema.Arena
		err = q.consume(running.Done(), func(r shuffle.Record) error {
			value := codec.Decode(q.key, r.Value, &pair.Key, &arena)
			codec.Decode(q.value, value, &pair.Value, &arena)
			if !yield(pair, nil) {
				return errBreak
			}
			return ctx.Err()
		})
		if errors.Is(err, errBreak) {
			return
		} else if err != nil {
			running.Kill()
		}
		if _, jobErr := running.Wait(); !errors.Is(jobErr, ErrKilled) {
			err = cmp.Or(jobErr, err)
		}
		if err != nil {
			yield(pipeline.Pair[K, V]{}, err)
		}
	}
}

var errBreak = errors.New("the consumer stopped")

const replayBuffer = 32 << 10

// queue holds finished tasks' pairs, under the job's budget, until the consumer takes them.
type queue struct {
	key, value *schema.Shape
	// lead is how many tasks may be ahead of the consumer.
	lead int

	mu    sync.Mutex
	parts map[int]part
	next  int
	// complete is set once every task has succeeded.
	complete bool
	changed  chan struct{}
}

type part struct {
	rows  *shuffle.Spool
	store *spill.Store
}

func (q *queue) sink() pipeline.Sink {
	return pipeline.Sink(opaque.Wrap(&task.Sink{Name: "stream", Bind: func(pairs task.Pairs) (_ task.Binding, err error) {
		q.key, q.value, err = pairs.Whole()
		return task.Binding{Need: pool.Need{Buffers: 1}, Open: func(job *task.Job) (task.Destination, error) {
			q.lead = 2 * job.Pool.Workers
			return q, nil
		}}, err
	}}))
}

func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	close(q.changed)
	q.changed = make(chan struct{})
}

// await reports whether ready came true before stop was closed.
func (q *queue) await(stop <-chan struct{}, ready func() bool) bool {
	for {
		q.mu.Lock()
		ok, changed := ready(), q.changed
		q.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-stop:
			return false
		}
	}
}

func (q *queue) consume(ended <-chan struct{}, visit func(shuffle.Record) error) error {
	buffer, pages := make([]byte, replayBuffer), make([]byte, replayBuffer)
	for {
		var next part
		q.await(ended, func() bool {
			next = q.parts[q.next]
			return next.rows != nil || q.complete
		})
		if next.rows == nil {
			return nil
		}
		if err := next.rows.Replay(buffer, pages, visit); err != nil {
			return err
		}
		next.store.Free()
		q.update(func() {
			delete(q.parts, q.next)
			q.next++
		})
	}
}

func (q *queue) free() {
	q.update(func() {
		for _, p := range q.parts {
			p.store.Free()
		}
		q.parts = nil
	})
}

func (q *queue) AwaitTurn(ctx context.Context, index int) {
	q.await(ctx.Done(), func() bool { return index < q.next+q.lead })
}

// Prepare keeps the job, and so its scratch files, open until all is consumed.
func (q *queue) Prepare(ctx context.Context) error {
	q.update(func() { q.complete = true })
	if !q.await(ctx.Done(), func() bool { return len(q.parts) == 0 }) {
		return ctx.Err()
	}
	return nil
}

func (q *queue) Commit(context.Context) error { return nil }
func (q *queue) Abort(context.Context) error  { return nil }

func (q *queue) NewWriter(step *task.Step) (task.Writer, error) {
	t := step.Task
	store := t.Env.NewStore()
	w := &queueWriter{step: step, part: part{shuffle.NewSpool(store, t.Buffer(), t.Pages), store}}
	w.Consumer = task.Encoding(q.key, q.value, w.add)
	return w, nil
}

type queueWriter struct {
	step *task.Step
	part
	task.Consumer
}

func (w *queueWriter) add(encoded []byte) error {
	if err := w.step.Task.Env.Pool.CheckRecord(int64(len(encoded))); err != nil {
		return err
	}
	return w.rows.Add(shuffle.Record{Value: encoded})
}

func (w *queueWriter) Close() (task.Part, error) {
	return task.Part{Held: w.part}, w.rows.Close(&w.step.Figures)
}

func (w *queueWriter) Discard() error {
	w.store.Free()
	return nil
}

func (q *queue) Keep(index int, written task.Part) {
	q.update(func() {
		p := written.Held.(part)
		if q.parts != nil {
			q.parts[index] = p
		} else {
			p.store.Free()
		}
	})
}
