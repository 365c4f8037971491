// Command generate writes the inputs of the benchmark's workloads.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/jobs"
)

func main() {
	dir := flag.String("out", "", "the folder to write to")
	scale := flag.Float64("scale", 1, "the size, where 1 is 10 million rows of sort")
	shape := flag.String("shape", string(data.Plain), fmt.Sprint("one of ", data.Shapes()))
	seed := flag.Uint64("seed", 1, "the seed")
	flag.Parse()
	if *dir == "" {
		fmt.Fprintln(os.Stderr, "usage: generate -out DIR [-scale 1] [-shape plain] [-seed 1] [WORKLOAD...]")
		os.Exit(2)
	}
	names := flag.Args()
	if len(names) == 0 {
		names = jobs.Names()
	}
	for _, name := range names {
		if err := data.Generate(*dir, data.Spec{Workload: name, Scale: *scale, Shape: data.Shape(*shape), Seed: *seed}); err != nil {
			fmt.Fprintln(os.Stderr, "generate:", err)
			os.Exit(1)
		}
	}
}
