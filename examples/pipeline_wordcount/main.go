// Command pipeline_wordcount counts the words in text files and prints them,
// the most frequent first: TokenizerMapper → SumReducer → IdentityReducer.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// Rank is a word with its count.
type Rank struct {
	Word  string
	Count int64
}

// TokenizerMapper emits (word, 1) for each word of a line.
type TokenizerMapper struct{}

func NewTokenizerMapper() stage.Mapper[int64, string, string, int64] { return TokenizerMapper{} }

func (TokenizerMapper) Map(c *stage.Context[string, int64], _ int64, line string) error {
	for word := range strings.FieldsSeq(line) {
		if err := c.Emit(word, 1); err != nil {
			return err
		}
	}
	return nil
}

// SumReducer adds a word's counts and emits the total in the key, for the next shuffle to sort by.
type SumReducer struct{}

func NewSumReducer() stage.Reducer[string, int64, Rank, stage.None] { return SumReducer{} }

func (SumReducer) Reduce(c *stage.Context[Rank, stage.None], word string, counts *stage.Values[string, int64]) error {
	var total int64
	for count := range counts.All() {
		total += count
	}
	return c.Emit(Rank{word, total}, stage.None{})
}

func rankWords(paths []string) pipeline.Builder[Rank, stage.None] {
	lines := pipeline.From(files.ReadLines(paths[0], files.Also(paths[1:]...)))
	words := pipeline.AddMapper(lines, NewTokenizerMapper).Combine(stage.Sum[int64])
	return pipeline.AddReducer(words, NewSumReducer).
		SortBy(sortorder.Desc("Count"), sortorder.Asc("Word")).
		Partition(partitioner.TotalOrder()).
		AddReducer(stage.NewIdentityReducer)
}

const usage = "usage: pipeline_wordcount [-memory 64MiB] [-workers N] [-scratch DIR] [-o DIR] FILE..."

func run(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("pipeline_wordcount", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var memory uint64
	flags.Func("memory", "", func(size string) (err error) {
		memory, err = humanize.ParseBytes(size)
		return err
	})
	workers, scratch, dir := flags.Int("workers", 0, ""), flags.String("scratch", "", ""), flags.String("o", "", "")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = fmt.Fprintln(stdout, usage)
		return err
	case err != nil:
		return err
	case flags.NArg() == 0:
		return fmt.Errorf("no input (%s)", usage)
	}

	ranks := rankWords(flags.Args())
	options := []job.Option{job.Memory(int64(memory)), job.Workers(*workers), job.Scratch(*scratch)}
	if *dir != "" {
		_, err := job.Run(ctx, ranks.To(files.WriteTSV(*dir)), options...)
		return err
	}
	out := bufio.NewWriter(stdout)
	for rank, err := range job.Stream(ctx, ranks, options...) {
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\t%d\n", rank.Key.Word, rank.Key.Count)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "pipeline_wordcount:", err)
		os.Exit(1)
	}
}
