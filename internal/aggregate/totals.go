package aggregate

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Field is a leaf of a result, with its rule.
type Field struct {
	schema.Field
	Rule
	Input *Input
	// Key encodes the inputs of a field that is sorted or sketched.
	Key *codec.Key

	// state and count are where its state and the number of its inputs lie in a total.
	state, count uintptr
	// value is the type that the rule is given.
	value *schema.Type
	// rooms, if set, lends each task room to gather the inputs that are not NULL.
	rooms *sync.Pool
}

// passesNull reports whether the field has a count of its own, since some rows may bring it no input.
func (f *Field) passesNull() bool { return !f.SeesNull && f.Type.AllowsNull() }

// Totals sums up rows of one struct. A total is another struct, made for the purpose: the number of rows, and each field's state.
type Totals struct {
	Type reflect.Type
	// Whole are the fields that need a view of all their inputs, and so have no state.
	Whole []Field
	// Leaves has the place of each that an accumulator has named, as often as it was.
	Leaves []int
	// seeded are among plain, and none of those passes over NULL.
	plain, seeded, nullable []Field
	// decimals are the plain sums of those, if there are several. They have no Add of their own then.
	decimals []decimalField
}

// MaxWhole is the most fields that can be sorted or sketched.
const MaxWhole = 16

// Bind gives the leaves of a result the rules of their accumulators. Rows have the type row.
func Bind(row reflect.Type, result *schema.Shape, accumulators []*Accumulator) (*Totals, error) {
	t := new(Totals)
	fields, err := t.bindFields(row, result, accumulators)
	t.Whole, fields = lo.FilterReject(fields, func(f Field, _ int) bool { return f.Finish == nil })
	if len(t.Whole) > MaxWhole {
		err = errors.Join(err, fmt.Errorf("at most %d fields can be sorted or sketched", MaxWhole))
	}
	t.layOut(fields)
	return t, err
}

func (t *Totals) bindFields(row reflect.Type, shape *schema.Shape, accumulators []*Accumulator) (fields []Field, _ error) {
	var faults []error
	for _, given := range lo.Compact(accumulators) {
		for _, name := range given.Fields {
			leaves, err := shape.Find(name)
			for i := 0; i < len(leaves) && err == nil; i++ {
				t.Leaves = append(t.Leaves, leaves[i])
				f := Field{Field: shape.Leaves[leaves[i]], Input: given.Input}
				if err = f.bind(given, row); err == nil {
					fields = append(fields, f)
				}
			}
			if err != nil {
				faults = append(faults, fmt.Errorf("%s(%q): %w", given.Name, name, err))
			}
		}
	}
	return fields, errors.Join(faults...)
}

// CheckLeaves returns an error unless each leaf of a result is named once, or at most once if that is optional.
func CheckLeaves(result *schema.Shape, named []int, isOptional bool) (err error) {
	for i, leaf := range result.Leaves {
		if n := lo.Count(named, i); n > 1 || n == 0 && !isOptional {
			err = errors.Join(err, fmt.Errorf("the field %s has %d accumulators, and needs one", leaf.Name, n))
		}
	}
	return err
}

func (f *Field) bind(given *Accumulator, row reflect.Type) (err error) {
	if f.Rule, err = given.Bind(f.Type); err != nil || f.Finish != nil {
		f.value = lo.Ternary(f.SeesNull, f.Type, f.Type.NonNull())
		return err
	}
	input := f.Type.Go
	if f.Input != nil {
		input = f.Input.Value
		if f.Input.Row != row {
			return fmt.Errorf("its function takes %s, and the rows are %s", f.Input.Row, row)
		}
	}
	shape, err := schema.NewShape(input, nil, f.Name)
	if err == nil {
		f.Key, err = codec.NewKey(shape, nil)
	}
	return err
}

func (t *Totals) layOut(fields []Field) {
	count := reflect.TypeFor[int64]()
	parts := []reflect.StructField{{Name: "Rows", Type: count}}
	add := func(name string, part reflect.Type) uintptr {
		parts = append(parts, reflect.StructField{Name: fmt.Sprint(name, len(parts)), Type: part})
		return reflect.StructOf(parts).Field(len(parts) - 1).Offset
	}
	for _, f := range fields {
		if f.State != nil {
			f.state = add("State", f.State)
		}
		if f.passesNull() {
			f.count, f.rooms = add("Count", count), newRooms(&f)
			t.nullable = append(t.nullable, f)
		} else {
			t.plain = append(t.plain, f)
		}
	}
	t.Type, t.seeded = reflect.StructOf(parts), lo.Filter(t.plain, func(f Field, _ int) bool { return f.IsSeeded })
	if lo.CountBy(t.plain, func(f Field) bool { return f.addsDecimals }) < 2 {
		return
	}
	for i := range t.plain {
		if f := &t.plain[i]; f.addsDecimals {
			t.decimals, f.Add = append(t.decimals, decimalField{f.state, f.Offset}), nil
		}
	}
}

// Add takes each selected row into its total. Totals may repeat.
func (t *Totals) Add(totals []schema.Ref, values batch.Vector, rows []int32) {
	totals = totals[:len(rows)]
	t.count(totals, values, rows)
	if t.decimals != nil {
		addDecimals(t.decimals, totals, values, rows)
	}
	for i := range t.plain {
		if f := &t.plain[i]; f.Add != nil {
			f.Add(totals, f.state, values.Field(f.Offset), rows)
		}
	}
	for i := range t.nullable {
		t.nullable[i].addPassingNull(totals, values.Field(t.nullable[i].Offset), rows)
	}
}

// count counts the rows, and seeds the states with each total's first.
func (t *Totals) count(totals []schema.Ref, values batch.Vector, rows []int32) {
	if len(t.seeded) == 0 {
		for _, total := range totals {
			*schema.At[int64](total)++
		}
		return
	}
	for i, total := range totals {
		count := schema.At[int64](total)
		for j := 0; *count == 0 && j < len(t.seeded); j++ {
			f := &t.seeded[j]
			f.value.Copy(total.Add(f.state), values.At(rows[i]).Add(f.Offset))
		}
		*count++
	}
}

// Merge takes a total of later rows into another. It is a codec.Merge.
func (t *Totals) Merge(total, next schema.Ref) (carry int) {
	for i := range t.plain {
		t.plain[i].merge(total, next)
	}
	for i := range t.nullable {
		f := &t.nullable[i]
		f.merge(total, next)
		*schema.At[int64](total.Add(f.count)) += *schema.At[int64](next.Add(f.count))
	}
	*schema.At[int64](total) += *schema.At[int64](next)
	return 0
}

func (f *Field) merge(total, next schema.Ref) {
	switch {
	case *schema.At[int64](next.Add(f.count)) == 0:
	case f.IsSeeded && *schema.At[int64](total.Add(f.count)) == 0:
		f.value.Copy(total.Add(f.state), next.Add(f.state))
	case f.Merge != nil:
		f.Merge(total.Add(f.state), next.Add(f.state))
	}
}

// Finish sets the fields of a result that have a state. One that had no input is NULL, or zero.
func (t *Totals) Finish(total, result schema.Ref, arena *schema.Arena) (err error) {
	for i := 0; i < len(t.plain) && err == nil; i++ {
		f := &t.plain[i]
		err = f.finish(total, result.Add(f.Offset))
	}
	for i := 0; i < len(t.nullable) && err == nil; i++ {
		f := &t.nullable[i]
		if *schema.At[int64](total.Add(f.count)) == 0 {
			f.Type.Clear(result.Add(f.Offset))
			continue
		}
		_, value := f.Type.Fill(result.Add(f.Offset), arena)
		err = f.finish(total, value)
	}
	return err
}

func (f *Field) finish(total, result schema.Ref) error {
	err := f.Finish(total.Add(f.state), *schema.At[int64](total.Add(f.count)), result)
	if err != nil && errors.Is(err, errOverflow) {
		return codec.SumOverflow(f.Name, f.value.Go)
	}
	return err
}

// Finishing returns Totals.Finish for results of the type that the totals were bound to.
func Finishing[A any](t *Totals) func(total schema.Ref, result *A, arena *schema.Arena) error {
	return func(total schema.Ref, result *A, arena *schema.Arena) error {
		return t.Finish(total, schema.RefOf(result), arena)
	}
}
