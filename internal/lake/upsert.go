package lake

import (
	"errors"
	"fmt"
	"sync"

	spec "github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/changefeed"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// A record's value begins with its kind.
const (
	// A row follows, with the columns that the job gives.
	kindUpsert byte = iota
	// Such a row follows, with only its key.
	kindDelete
	// A place in the table follows: the number of a file, and a position.
	kindHit
)

// upsert is the destination of a sink with that option. Tasks only spool their changes, and Rewrite merges them.
type upsert struct {
	task.Transactional
	w    *writer
	flag changefeed.Flag
	// pair has the shapes of what the sink is given. rows makes a record of a pair, and keyRows one of its key alone.
	pair          [2]*schema.Shape
	rows, keyRows *convert.Rows
	// shape is that of a change, and places has each of its columns among the table's.
	shape  *schema.Shape
	places []int
	// keyFields are the key's columns, and keyPlaces those among a change's.
	keyFields []spec.NestedField
	keyPlaces []int
	keyTarget *dataset.Target
	keys      *codec.Key
	// cannotInsert and cannotUpdate are what speaks against either, if a change asks for it.
	cannotInsert, cannotUpdate error

	mu      sync.Mutex
	changes map[int]spooled
}

// spooled is some records that outlive their task.
type spooled struct {
	*shuffle.Spool
	count int64
}

func newUpsert(w *writer, key, value *schema.Shape, given []dataset.Column, flag changefeed.Flag) (*upsert, error) {
	u := &upsert{Transactional: w, w: w, flag: flag, pair: [2]*schema.Shape{key, value}, changes: map[int]spooled{}}
	all := w.table.Schema().Fields()
	var err error
	if u.places, err = convert.Match(given, namesOf(all)); err != nil {
		return nil, fmt.Errorf("%w; the option AddColumns adds one", err)
	}
	fields := pick(all, u.places)
	if u.rows, err = newRows(key, value, given, fields); err != nil {
		return nil, err
	}
	layout, _ := u.rows.Layout()
	u.shape = layout.Value
	_, _, u.cannotInsert = w.written(given)
	for i, f := range fields {
		if lacking := lackingParts(f.Name, f.Type, given[i].Type); len(lacking) > 0 {
			u.cannotUpdate = fmt.Errorf("an update would lose the values of %q: give the rows a field for each", lacking)
		}
	}
	if err := u.findKey(given, fields); err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	return u, w.openFiles(all)
}

func pick[T any](all []T, places []int) []T {
	return lo.Map(places, func(place, _ int) T { return all[place] })
}

func (u *upsert) findKey(given []dataset.Column, fields []spec.NestedField) (err error) {
	named := lo.Map(u.w.Key, func(name string, _ int) schema.Field { return schema.Field{Name: name} })
	if u.keyPlaces, err = convert.Places(named, namesOf(fields)); err != nil {
		return err
	}
	u.keyFields = pick(fields, u.keyPlaces)
	for _, f := range u.keyFields {
		switch f.Type.(type) {
		case spec.NestedType, spec.Float32Type, spec.Float64Type:
			return fmt.Errorf("the column %q is %s, which cannot identify a row in Iceberg", f.Name, f.Type)
		}
	}
	if u.keyRows, err = newRows(u.pair[0], u.pair[1], pick(given, u.keyPlaces), u.keyFields); err != nil {
		return err
	}
	if u.keyTarget, err = targetOf(u.keyFields, u.w.table.NameMapping()); err != nil {
		return err
	}
	u.keys, err = codec.NewKey(u.keyTarget.Shape, nil)
	return err
}

// newStore returns one that lasts until the job ends, unless it is freed before.
func (u *upsert) newStore() *spill.Store {
	store := u.w.job.NewStore()
	u.w.job.Defer(store.Free)
	return store
}

// NewWriter implements task.Destination.
func (u *upsert) NewWriter(step *task.Step) (task.Writer, error) {
	t := step.Task
	c := &changeWriter{upsert: u, step: step, store: u.newStore(), deletion: schema.NewRow(u.rows.To)}
	c.Spool = shuffle.NewSpool(c.store, t.Buffer(), t.Pages)
	c.acceptKey = u.keyRows.NewConsumer(&t.Arena, c.setKey)
	c.acceptRow = u.rows.NewConsumer(&t.Arena, func(row *schema.Row) error { return c.add(kindUpsert, row) })
	return c, nil
}

// Keep implements task.Destination.
func (u *upsert) Keep(index int, part task.Part) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changes[index] = part.Held.(spooled)
}

// changeWriter spools one task's changes.
type changeWriter struct {
	spooled
	upsert               *upsert
	step                 *task.Step
	store                *spill.Store
	acceptKey, acceptRow task.ConsumerFunc
	bases                dataset.Bases
	// deletion has the latest key, and NULL elsewhere. So a deletion's other fields need not fit their columns.
	deletion schema.Row
	record   shuffle.Record
}

func (c *changeWriter) Accept(key, value schema.Ref) error {
	if err := c.acceptKey(key, value); err != nil {
		return err
	}
	c.bases = dataset.Bases{c.upsert.pair[0].Base(key), c.upsert.pair[1].Base(value)}
	if c.upsert.flag.IsSet(&c.bases) {
		return c.add(kindDelete, &c.deletion)
	}
	return c.acceptRow(key, value)
}

func (c *changeWriter) setKey(key *schema.Row) error {
	for i, f := range c.upsert.keyFields {
		cell := key.Cell(i)
		if cell.IsNull() {
			return text.InColumn(f.Name, errors.New("found NULL in the key of an upsert"))
		}
		if _, isUUID := f.Type.(spec.UUIDType); isUUID { // A file gives it back in one spelling.
			id, err := uuid.Parse(cell.Text())
			if err != nil {
				return text.InColumn(f.Name, err)
			}
			cell.SetText(id.String())
		}
		*c.deletion.Cell(c.upsert.keyPlaces[i]) = *cell
	}
	c.record.Key = c.upsert.keys.Append(c.record.Key[:0], schema.RefOf(key))
	return nil
}

func (c *changeWriter) add(kind byte, row *schema.Row) error {
	c.record.Value = codec.AppendValue(c.upsert.shape, append(c.record.Value[:0], kind), schema.RefOf(row))
	c.count++
	return c.Add(c.record)
}

func (c *changeWriter) Close() (task.Part, error) {
	return task.Part{Held: c.spooled}, c.Spool.Close(&c.step.Figures)
}

func (c *changeWriter) Discard() error {
	c.store.Free()
	return nil
}
