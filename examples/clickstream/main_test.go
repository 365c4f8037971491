package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

func TestRepeatsCountOnceAndSessionsBelongToTheirFirstDay(t *testing.T) {
	var packed bytes.Buffer
	events := gzip.NewWriter(&packed)
	for _, e := range [][]any{
		{"b", "02T01", 1, "/cart", 5}, {"a", "01T23", 1, "/", "null"}, {"b", "02T01", 1, "/cart", 5}, {"c", "02T14", 1, "/help", 1},
		{"d", "01T09", 2, "/", 2},
	} {
		lo.Must(fmt.Fprintf(events, `{"id":%q,"time":"2024-01-%s:00:00Z","user":{"id":%d},"page":%q,"cents":%v}`+"\n", e...))
	}
	OK(t, events.Close())
	out := t.TempDir()
	lo.Must(job.Run(t.Context(), report(filepath.Dir(File(t, "events-0.jsonl.gz", packed.String())), out)))
	Equal(t, Tree(t, out)["part-00000.tsv"], "2024-01-01\t2\t2\t7\t7200000\t/\n2024-01-02\t1\t1\t1\t0\t/help\n")
}
