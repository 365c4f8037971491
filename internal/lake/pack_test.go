package lake_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/iceberg"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

// loadUpTo makes an inbox hold a file for each number below n, the same each time, and loads the new ones.
func (l lake) loadUpTo(inbox string, n int64) error {
	for i := range n {
		path, modified := filepath.Join(inbox, fmt.Sprint("orders-", i, ".tsv")), time.Unix(1_700_000_000+i, i*i*7919%1e6*1000)
		OK(l.t, os.WriteFile(path, fmt.Appendln(nil, i), 0o666))
		OK(l.t, os.Chtimes(path, modified, modified))
	}
	rows := op.Map(op.Values(pipeline.From(files.ReadTSV[int64](inbox, files.OnlyNew()))), onDay)
	return l.run(rows.To(l.sink(iceberg.Create())), job.Name("nightly"))
}

func (l lake) inputsPage() (key, value string) {
	properties := l.table().Properties()
	key, _ = lo.FindKeyBy(properties, func(key, _ string) bool { return strings.HasPrefix(key, "mr2.ledger.read-") })
	return key, properties[key]
}

func TestALongListOfInputsIsPackedAndFollowsARollback(t *testing.T) {
	t.Parallel()
	l, inbox := newLake(t), t.TempDir()
	OK(t, l.loadUpTo(inbox, 1))
	short := l.head()
	OK(t, l.loadUpTo(inbox, 100))
	long := l.head()
	for _, snapshot := range []int64{long, short} {
		OK(t, l.loadUpTo(inbox, 150))
		l.moveTo(snapshot)
		OK(t, l.loadUpTo(inbox, 250))
		Equal(t, l.numbers(), lo.RangeFrom[int64](0, 250))
	}
	key, page := l.inputsPage()
	if len(page) == 0 || len(page) > 250*40 {
		t.Errorf("250 files take %d bytes", len(page))
	}

	l.alter(func(tx *table.Transaction) error { return tx.SetProperties(spec.Properties{key: page[:len(page)-4]}) })
	Fails(t, l.loadUpTo(inbox, 251), key, "wrong checksum")
}

func (l lake) copyNew() (copied []sale) {
	fresh := op.Values(pipeline.From(iceberg.Read[sale](l, "default.t", iceberg.OnlyNew())))
	OK(l.t, l.run(fresh.To(iceberg.Write(l, "default.copy", iceberg.Create())), job.Name("copy")))
	OK(l.t, l.run(op.Values(pipeline.From(iceberg.Read[sale](l, "default.copy"))).To(pipeline.Into(&copied))))
	return copied
}

// The fixture has loaded 20 files from an inbox that is gone, and copied their rows. Then a load of 22 was rolled back.
// Never make it again.
func TestAPackedPageAHistoryAndAMarkOfVersion1Open(t *testing.T) {
	l := openFixture(t, "packed-1")
	OK(t, l.loadUpTo(t.TempDir(), 23))
	Equal(t, l.numbers(), lo.RangeFrom[int64](0, 23))
	Equal(t, len(l.copyNew()), 23)
}
