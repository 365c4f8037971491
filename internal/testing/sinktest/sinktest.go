// Package sinktest is the contract that every sink keeps, as one suite over the public API.
// A store joins it with a test that gives [Run] a [Store].
package sinktest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

// Row has the columns of an output. Amount needs no more than DECIMAL(9,2), and Day is the partition, if the store has those.
type Row struct {
	ID     int64
	Amount scalar.Decimal
	Note   *string
	Day    string
}

// Narrow is a Row without its Note.
type Narrow struct {
	ID     int64
	Amount scalar.Decimal
	Day    string
}

// Mode is what a sink does with the rows that its output has.
type Mode string

// The modes. A Store says whether it has the last two. The key of Upsert is ID.
const (
	Append            Mode = "append"
	Replace           Mode = "replace"
	ReplacePartitions Mode = "replace partitions"
	Upsert            Mode = "upsert"
)

// Store is a kind of output.
type Store struct {
	// New returns an output with no rows, or skips the test if that needs a server.
	New                      func(t *testing.T) Output
	HasPartitions, HasUpsert bool
}

// Output is one folder or table. It is read only once it has been written.
type Output struct {
	Write      func(Mode) pipeline.Sink
	Read       func() pipeline.Source[Row]
	ReadNarrow func() pipeline.Source[Narrow]
	// Options are given to every job.
	Options []job.Option
}

// Run checks each promise on an output of its own, in each mode that it concerns.
func Run(t *testing.T, store Store) {
	appending, byPartition := []Mode{Append}, []Mode{}
	if store.HasPartitions {
		byPartition = []Mode{ReplacePartitions}
	}
	replacing := append([]Mode{Replace}, byPartition...)
	adding := appending
	if store.HasUpsert {
		adding = []Mode{Append, Upsert}
	}
	all := slices.Concat(adding, replacing)
	for _, promise := range []struct {
		name  string
		modes []Mode
		check func(trial)
	}{
		{"a mode replaces what it says", all, modeReplacesWhatItSays},
		{"a failed job changes nothing", all, failedJobChangesNothing},
		{"rewriting after an append is a conflict", replacing, rewritingAfterAnAppendConflicts},
		{"rewriting after an update is a conflict", replacing, rewritingAfterAnUpdateConflicts},
		{"an append conflicts with nothing", appending, appendConflictsWithNothing},
		{"a key commits once", all, keyCommitsOnce},
		{"of twins one commits", adding, oneTwinCommits},
		{"each input counts once", adding, eachInputCountsOnce},
		{"a late file removes no rows", replacing, lateFileRemovesNoRows},
		{"a new file may fill a new partition", byPartition, newFileFillsNewPartition},
		{"an emptied partition does not stay unasked", byPartition, emptiedPartitionDoesNotStayUnasked},
		{"a narrower struct removes no column", replacing, narrowerStructRemovesNoColumn},
		{"a value that does not fit is an error", all, misfitIsAnError},
	} {
		for _, mode := range promise.modes {
			t.Run(promise.name+"/"+string(mode), func(t *testing.T) { promise.check(trial{t, store.New(t), mode}) })
		}
	}
}

// trial is one promise on one output.
type trial struct {
	*testing.T
	output Output
	mode   Mode
}

// seedRows are what most trials begin with. Rows are written as a day's letter and an ID.
const seedRows = "a1 a2 b3"

func (t trial) seed() { OK(t, t.write(Append, seedRows)) }

func parseRows(words string) []Row {
	return lo.Map(strings.Fields(words), func(word string, _ int) Row {
		id := int64(word[1] - '0')
		return Row{ID: id, Amount: scalar.NewDecimal(id*100+25, 2), Note: new("note " + word), Day: word[:1]}
	})
}

func from[T any](rows []T) pipeline.Builder[stage.None, T] {
	return op.Values(pipeline.From(pipeline.Slice(rows)))
}

func (t trial) run(p pipeline.Pipeline, options ...job.Option) error {
	_, err := job.Run(t.Context(), p, slices.Concat(t.output.Options, options)...)
	return err
}

func (t trial) write(mode Mode, words string, options ...job.Option) error {
	return t.run(from(parseRows(words)).To(t.output.Write(mode)), options...)
}

func (t trial) ownRows() pipeline.Builder[stage.None, Row] {
	return op.Values(pipeline.From(t.output.Read()))
}

// has checks that the output holds just these rows, with all their values.
func (t trial) has(words string) {
	t.Helper()
	describe := func(rows []Row) []string {
		return slices.Sorted(slices.Values(lo.Map(rows, func(r Row, _ int) string {
			return fmt.Sprint(r.Day, r.ID, " ", strings.TrimRight(r.Amount.String(), "0"), " ", lo.FromPtrOr(r.Note, "NULL"))
		})))
	}
	var rows []Row
	OK(t, t.run(t.ownRows().To(pipeline.Into(&rows))))
	Equal(t, describe(rows), describe(parseRows(words)))
}
