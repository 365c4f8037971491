// Package lookup is the table behind both kinds of lookup: a small side on the heap, as a Go map.
package lookup

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
)

// Table has rows by their keys, which are equal as a join's are. So one that has a NULL finds nothing.
type Table[K comparable, V any] struct {
	// Rows has them all, if the key's type passes CheckMapKey.
	Rows map[K]V
	// byEncoding has those whose keys == would get wrong.
	byEncoding map[string]V
	key        *codec.Key
	// isPlain is set if == is right for every key but a NaN.
	isPlain, mayBeNull, hasFloat bool
	measure                      func(*V) int
	measureKey                   func(*K) int
}

// New returns an empty table. A type that no shuffle could take as a key is compared by ==.
func New[K comparable, V any]() *Table[K, V] {
	t := &Table[K, V]{Rows: map[K]V{}, byEncoding: map[string]V{}, isPlain: true}
	t.measure, t.measureKey = codec.MeasureOf[V](), codec.MeasureOf[K]()
	if shape, err := schema.NewShape(reflect.TypeFor[K](), nil, "key"); err == nil {
		t.key, _ = codec.NewKey(shape, nil)
	}
	if t.key != nil {
		root := t.key.Shape.Root
		t.isPlain = CheckMapKey(root.Go) == nil
		t.mayBeNull = root.Contains((*schema.Type).AllowsNull)
		t.hasFloat = root.Contains(func(t *schema.Type) bool { return t.Kind == schema.Float })
	}
	return t
}

// CheckMapKey returns an error if == can tell apart keys of a type that a join takes for equal.
func CheckMapKey(key reflect.Type) error {
	t, err := schema.Compile(key)
	if err != nil {
		return err
	}
	isInexact := func(t *schema.Type) bool {
		leavesOut := t.Kind == schema.Struct && slices.ContainsFunc(slices.Collect(t.Go.Fields()), func(f reflect.StructField) bool {
			return f.Tag.Get("mr2") == "-"
		})
		return leavesOut || t.IsPointer() || t.Kind >= schema.Time && t.Kind <= schema.Marshaled && !t.IsAddress()
	}
	if t.Contains(isInexact) {
		return fmt.Errorf("a Go map would miss equal keys of %s, since it compares addresses, zones and scales too: "+
			"use Join, or key the side by a string or an integer", key)
	}
	return nil
}

// SizeOf returns about the memory that a row would take. A Go map takes up to twice the size of its entries.
func (t *Table[K, V]) SizeOf(key *K, row *V) int64 {
	entry := 2 * int(reflect.TypeFor[K]().Size()+reflect.TypeFor[V]().Size())
	return int64(entry + t.measureKey(key) + t.measure(row))
}

func (t *Table[K, V]) isNull(key *K) bool {
	return t.mayBeNull && schema.HasNullIn(t.key.Shape, key)
}

// isMapKey reports false also for a NaN.
func (t *Table[K, V]) isMapKey(key K) bool {
	same := key
	return t.isPlain && (!t.hasFloat || same == key)
}

// Add refuses a key that is there already.
func (t *Table[K, V]) Add(key K, row V) error {
	before := len(t.Rows) + len(t.byEncoding)
	switch {
	case t.isNull(&key):
		return nil
	case t.isMapKey(key):
		t.Rows[key] = row
	default:
		t.byEncoding[string(codec.AppendKey(t.key, nil, &key))] = row
	}
	if len(t.Rows)+len(t.byEncoding) > before {
		return nil
	} else if t.key == nil {
		return fmt.Errorf("two rows have the key %v: use Join where keys repeat", key)
	}
	return fmt.Errorf("two rows have the key %s: use Join where keys repeat", schema.Describe(t.key.Shape, &key))
}

// IsWhole reports whether Rows has all rows.
func (t *Table[K, V]) IsWhole() bool { return len(t.byEncoding) == 0 }

// Get may be called from any goroutine.
func (t *Table[K, V]) Get(key K) (row V, found bool) {
	if t.isMapKey(key) {
		row, found = t.Rows[key]
		return row, found
	}
	return t.getEncoded(key)
}

func (t *Table[K, V]) getEncoded(key K) (row V, found bool) {
	if !t.isNull(&key) {
		row, found = t.byEncoding[string(codec.AppendKey(t.key, make([]byte, 0, 48), &key))]
	}
	return row, found
}

// Side is how the engine makes a table of another branch of the job, whose records a shuffle holds.
type Side struct {
	// Size returns the memory that Load will take.
	Size func(spec *shuffle.Spec, records shuffle.Records) (int64, error)
	// Load returns a map[K]V.
	Load func(spec *shuffle.Spec, records shuffle.Records) (any, error)
}

// SideOf returns the Side of some types.
func SideOf[K comparable, V any]() *Side {
	each := func(spec *shuffle.Spec, records shuffle.Records, visit func(*K, *V) error) error {
		key, row, arena := new(K), new(V), new(schema.Arena)
		return records(func(records []shuffle.Record) (err error) {
			for i := 0; i < len(records) && err == nil; i++ {
				codec.DecodeKey(spec.Key, records[i].Key, key, arena)
				codec.Decode(spec.Values[0], records[i].Value, row, arena)
				err = visit(key, row)
			}
			return err
		})
	}
	size := func(spec *shuffle.Spec, records shuffle.Records) (size int64, _ error) {
		t := New[K, V]()
		err := each(spec, records, func(key *K, row *V) error {
			size += t.SizeOf(key, row)
			return nil
		})
		return size, err
	}
	load := func(spec *shuffle.Spec, records shuffle.Records) (any, error) {
		t := New[K, V]()
		err := each(spec, records, func(key *K, row *V) error { return t.Add(*key, *row) })
		if err == nil && !t.IsWhole() {
			err = errors.New("a key is NaN, which a Go map cannot find: use Join")
		}
		return t.Rows, err
	}
	return &Side{size, load}
}
