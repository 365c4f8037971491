package task

import (
	"reflect"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/sortorder"
)

// Sink describes an output. It is immutable and does no I/O until a Binding opens.
type Sink struct {
	Name string
	// Schema, if set, is given to a stage that emits records and declares none.
	Schema *schema.Columns
	Fault  error
	// OneShot is set if the rows of a failed task cannot be taken back.
	OneShot bool
	Catalog *Catalog
	// Shared is set if other processes can write its files.
	Shared bool
	// PublishesWithFiles is set if others can read its rows as soon as the job's files have committed.
	// Any other sink publishes by its own Commit, or not at all.
	PublishesWithFiles bool
	// Overwrites is set if an option tells it to.
	Overwrites bool
	// Parameters describes the options that its files depend on.
	Parameters string
	// Ledger, if set, returns the output's. A sink whose ledger is no commit.Ledger makes Job.Entry part of its own commit.
	Ledger func(job *Job) (ledger.Store, error)
	// Clustering, if set, puts a shuffle before the sink, which then gets its rows with no key.
	Clustering *Clustering
	// Bind checks that the sink can hold such pairs.
	Bind func(pairs Pairs) (Binding, error)
}

// Clustering is the shuffle that gives a sink one task for each bucket.
type Clustering struct {
	Key, Row *schema.Columns
	// By are the first columns of Key, and choose the bucket.
	By     []string
	Order  []sortorder.Column
	Ranged bool
	// Buckets is 0 if their number follows the size of the input.
	Buckets int
	// Bind returns what sends a step a key and a row for each pair.
	Bind func(pairs Pairs) (func(step *Step) Consumer, error)
}

// Pairs describes what a sink will be given.
type Pairs struct {
	Key, Value reflect.Type
	// KeyIsPosition is set if the key is a source's, which only operators have passed on.
	KeyIsPosition bool
	// Whole compiles the types. Records are then checked against their schemas.
	Whole func() (key, value *schema.Shape, err error)
}

// HasKey reports whether user code may take the keys as a type. A position may be taken for none.
func (p Pairs) HasKey(t reflect.Type) bool { return t == p.Key || p.KeyIsPosition && t.Size() == 0 }

// Shapes is Whole for a sink that writes columns. A position is none.
func (p Pairs) Shapes() (key, value *schema.Shape, err error) {
	key, value, err = p.Whole()
	if err == nil && p.KeyIsPosition {
		key = key.Select(nil)
	}
	return key, value, err
}

// Binding is a sink that knows its rows.
type Binding struct {
	// Need is that of one Writer.
	Need pool.Need
	// Open is called once, in the process that commits.
	Open func(job *Job) (Destination, error)
	// Attach, if set, is called in its place in each other process that writes a Shared sink. It finds what
	// Open has made, and makes and removes nothing itself. Of its destination only NewWriter is used.
	Attach func(job *Job) (Destination, error)
	// AppendPlace, if set, appends where a pair goes, as far as user code decides that.
	AppendPlace func(dst []byte, key, value schema.Ref) []byte
}
