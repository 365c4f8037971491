// This program must not compile: its reducer takes other keys than its input has.
package main

import (
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func main() {
	lines := pipeline.From(pipeline.Slice([]string{"a"}))
	pipeline.AddReducer(lines, stage.NewIdentityReducer[string, string])
}
