package stream

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// A mapper's line becomes a reducer's line that stands for the same key and value.
func FuzzProtocol(f *testing.F) {
	f.Add("2", "1,2nr", []byte("a\t007\tx\ty"))
	f.Add("3", "", []byte("a"))
	f.Fuzz(func(t *testing.T, fields, options string, line []byte) {
		p, err := newProtocol(map[string]string{"stream.num.map.output.key.fields": fields, "stream.map.output.key.options": options})
		if err != nil || bytes.ContainsRune(line, '\n') {
			return
		}
		parse := func(line []byte) ([]pipeline.Pair[record.Record, string], error) {
			emit := (&streamJob{protocol: p}).pairEmitter("\t")
			return job.Collect(context.Background(), pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{0})),
				stage.MapFunc(func(c *stage.Context[record.Record, string], _ int64, _ int) error {
					return emit(c, line)
				})), job.Memory(1<<20))
		}
		first, err := parse(line)
		if err != nil {
			if !strings.Contains(err.Error(), "expected an integer") {
				t.Fatal(err)
			}
			return
		}
		again, err := (&lineCodec{protocol: &p}).appendPair(nil, first[0].Key, first[0].Value)
		second, secondErr := parse(bytes.TrimSuffix(again, []byte("\n")))
		if err != nil || secondErr != nil || second[0].Value != first[0].Value ||
			!first[0].Key.At(p.key.Len()-1).IsNull() && !second[0].Key.Equal(first[0].Key) {
			t.Fatalf("%q gave %v, %q and %v: %v", line, first, again, second, errors.Join(err, secondErr))
		}
	})
}
