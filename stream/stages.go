package stream

import (
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// piped is a stage that lives as long as one run of its command.
type piped[K, V any] struct {
	job     *streamJob
	command []string
	emit    emitter[K, V]
	lineCodec
	process *process
	line    []byte
}

func newPiped[K, V any](j *streamJob, command []string, emit emitter[K, V]) piped[K, V] {
	return piped[K, V]{job: j, command: command, emit: emit, lineCodec: lineCodec{protocol: &j.protocol}}
}

func (p *piped[K, V]) Setup(c *stage.Context[K, V]) (err error) {
	p.process, err = start(c, p.job, p.command, func(line []byte) error { return p.emit(c, line) })
	return err
}

func (p *piped[K, V]) Cleanup(*stage.Context[K, V]) error { return p.process.finish() }

func (p *piped[K, V]) Close() error {
	if p.process != nil {
		p.process.end()
	}
	return nil
}

type mapper[K, V any] struct{ piped[K, V] }

func newMapper[K, V any](j *streamJob, emit emitter[K, V]) *mapper[K, V] {
	return &mapper[K, V]{newPiped(j, j.Mapper, emit)}
}

func (m *mapper[K, V]) Map(_ *stage.Context[K, V], _ int64, row record.Record) (err error) {
	if m.line, err = m.appendFields(m.line[:0], row, row.Len(), m.mapIn); err != nil {
		return err
	}
	return m.process.write(append(m.line, '\n'))
}

type reducer struct {
	piped[stage.None, record.Record]
}

func (j *streamJob) newReducer() stage.Reducer[record.Record, string, stage.None, record.Record] {
	return &reducer{newPiped(j, j.Reducer, j.rowEmitter(j.reduceOut))}
}

func (r *reducer) Reduce(
	_ *stage.Context[stage.None, record.Record], key record.Record, values *stage.Values[record.Record, string],
) (err error) {
	for value := range values.All() {
		if r.line, err = r.appendPair(r.line[:0], key, value); err == nil {
			err = r.process.write(r.line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// combinerBatch counts the lines' bytes and a fixed cost for each, so batches depend on the input alone.
const combinerBatch, lineCost = 4 << 20, 32

// combiner is a mapper, because a command is too slow to start for each group.
type combiner struct {
	run   piped[record.Record, string]
	key   *codec.Key
	batch []keyedLine
	size  int
}

type keyedLine struct{ key, line string }

func (j *streamJob) newCombiner() stage.Mapper[record.Record, string, record.Record, string] {
	order := make([]codec.SortColumn, len(j.order))
	for i, column := range j.order {
		order[i] = codec.SortColumn{Leaf: i, Descending: column.Descending()}
	}
	shape := lo.Must(schema.NewShape(reflect.TypeFor[record.Record](), opaque.Open(j.key), ""))
	return &combiner{run: newPiped(j, j.Combiner, j.pairEmitter(j.mapOut)), key: lo.Must(codec.NewKey(shape, order))}
}

func (b *combiner) Map(c *stage.Context[record.Record, string], key record.Record, value string) (err error) {
	encoded := codec.AppendKey(b.key, b.run.line[:0], &key)
	if b.run.line, err = b.run.appendPair(encoded, key, value); err != nil {
		return err
	}
	both := b.run.arena.String(b.run.line)
	b.batch = append(b.batch, keyedLine{both[:len(encoded)], both[len(encoded):]})
	if b.size += len(both) + lineCost; b.size < combinerBatch {
		return nil
	}
	return b.Cleanup(c)
}

func (b *combiner) Cleanup(c *stage.Context[record.Record, string]) error {
	if len(b.batch) == 0 {
		return nil
	}
	slices.SortStableFunc(b.batch, func(x, y keyedLine) int { return strings.Compare(x.key, y.key) })
	if err := b.run.Setup(c); err != nil {
		return err
	}
	defer b.run.process.end()
	for _, keyed := range b.batch {
		if err := b.run.process.write(schema.ViewBytes(keyed.line)); err != nil {
			return err
		}
	}
	b.batch, b.size = nil, 0
	return b.run.Cleanup(c)
}
