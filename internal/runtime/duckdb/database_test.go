//go:build cgo

package duckdb

import (
	"net/url"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestMentionsFindsTablesAndRefusesAllButOneSelect(t *testing.T) {
	d := lo.Must(open(t.Context(), url.Values{}))
	defer func() { OK(t, d.db.Close()) }()
	Equal(t, lo.Must(d.Mentions("SELECT 'x' FROM b JOIN (FROM a) USING (id)")), []string{"a", "b"})
	Fails(t, lo.T2(d.Mentions("SELECT 1; DROP TABLE a")).B, "expected one SELECT")
}

func TestBatchesCoverEveryRowAndShrinkForLongOnes(t *testing.T) {
	var sizes []int64
	for b := (batch{end: 40}); b.next < b.end; {
		OK(t, b.read(func(from, to int64) (int64, error) {
			sizes = append(sizes, to-from)
			return (to - from) << 20, nil
		}))
	}
	Equal(t, sizes, []int64{32, 3, 3, 2})
}
