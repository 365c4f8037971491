// Command cookbook prints the rows of the recipe of docs/cookbook.md whose heading it is given.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

func main() {
	if err := run(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, heading string) error {
	dir, err := os.MkdirTemp("", "cookbook")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	out := filepath.Join(dir, "out")
	recipes := generate().recipes(files.WriteTSV(out), pipeline.Discard())
	if recipes[heading] == nil {
		return fmt.Errorf("give one of these headings:\n%s", strings.Join(slices.Sorted(maps.Keys(recipes)), "\n"))
	} else if _, err := job.Run(ctx, recipes[heading]()); err != nil {
		return err
	}
	lines, err := job.Collect(ctx, pipeline.From(files.ReadLines(out)))
	for _, line := range lines {
		fmt.Println(line.Value)
	}
	return err
}
