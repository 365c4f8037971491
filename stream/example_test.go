//go:build unix

package stream_test

import (
	"context"
	"fmt"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stream"
)

func ExampleConf() {
	row, err := record.Of(record.MustParse("line:string"), "hello")
	if err != nil {
		panic(err)
	}
	var lines []record.Record
	conf := stream.Conf{
		Inputs: []pipeline.Source[record.Record]{pipeline.Slice([]record.Record{row})},
		Mapper: []string{"tr", "a-z", "A-Z"},
		Output: pipeline.Into(&lines),
	}
	_, err = job.Run(context.Background(), conf.Pipeline())
	fmt.Println(lines, err)
	// Output: [(HELLO)] <nil>
}
