package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mr2/mr2/avro"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/cli/infer"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// inspector finds the columns of an input, under the flags that say how to read it.
type inspector struct {
	runner
	input infer.Input
}

func (i *inspector) addInputFlags(flags *pflag.FlagSet) {
	in := &i.input
	flags.StringVar(&in.Format, "from", "", "the input's `format`: csv, tsv, json, parquet, xlsx or avro (default by its name)")
	flags.StringVar(&in.Sheet, "sheet", "", "the `name` of a workbook's sheet (default its only one)")
	flags.StringVar(&in.Columns, "schema", "", "its `columns`, such as id:bigint,day:date (default by its values)")
	flags.BoolVar(&in.NoHeader, "no-header", false, "its first line is a row")
	flags.IntVar(&in.SkipLines, "skip-lines", 0, "how many `lines` stand above its header")
	flags.StringVar(&in.Footer, "footer", "", "the `text` that the lines below its rows start with, such as Total")
	flags.StringVar(&in.Members, "members", "", "the `pattern` of the members to read of a zip file, such as *.csv")
	flags.StringVar(&in.Delimiter, "delimiter", "", "the `text` between its fields (default as its header shows)")
	flags.StringVar(&in.Charset, "charset", "", "its character `set`, such as windows-1252")
	flags.StringVar(&in.Null, "null", "", "its `text` for NULL")
	flags.StringVar(&in.TimeLayout, "time-layout", "", "how it spells times, as a Go `layout` such as 02.01.2006")
	flags.StringVar(&in.NumberLayout, "number-layout", "", "how it spells 1234.5, a `layout` such as 1.234,5")
	flags.BoolVar(&in.BackslashEscapes, "backslash-escapes", false, `it spells a quote as \", as Spark does`)
	i.addFlags(flags)
}

func (i *inspector) inspect(command *cobra.Command, path string) (*infer.Table, error) {
	i.input.Path = path
	t, err := infer.Inspect(i.input, func(p pipeline.Pipeline) error {
		_, err := job.Run(command.Context(), p, append(i.options(), job.Workers(1))...)
		return err
	})
	return t, inFlags(err)
}

// inFlags names the flags for the library's options in a message.
func inFlags(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return errors.New(strings.NewReplacer(
		"the option files.BackslashEscapes", "--backslash-escapes", "files.NumberLayout, or a column's own layout,", "--number-layout",
		"the option Schema", "--schema",
		"the option files.Footer", "--footer", "the option files.Members", "--members", "the option files.Null", "--null",
		"leave out files.Header", "give --no-header", "with excel.ReadSheet", "with --sheet",
		"which excel.Read reads", "so give --from xlsx", "which avro.Read reads", "so give --from avro",
		"a time layout", "--time-layout", "name the file's character set", "give --charset", "; "+text.MarkOptional, "",
	).Replace(err.Error()))
}

func newSchema() *cobra.Command {
	var i inspector
	command := &cobra.Command{
		Use:   "schema [flags] FILE",
		Short: "Print the Go struct that reads a Parquet, Avro, Excel, CSV, TSV or JSON file",
		Args:  cobra.ExactArgs(1),
	}
	i.addInputFlags(command.Flags())
	name := command.Flags().String("name", "Row", "the struct's `name`")
	command.RunE = func(command *cobra.Command, args []string) error {
		t, err := i.inspect(command, args[0])
		if err != nil {
			return err
		}
		source, err := t.GoStruct(*name)
		if err == nil {
			_, err = command.OutOrStdout().Write(source)
		}
		return err
	}
	return command
}

func newConvert() *cobra.Command {
	var i inspector
	command := &cobra.Command{
		Use:   "convert [flags] IN OUT",
		Short: "Convert between Parquet, Avro, CSV, TSV and JSON Lines, or from Excel",
		Long: "Convert between Parquet, Avro, CSV, TSV and JSON Lines, or from Excel. " +
			"IN is a file, a folder or a glob. OUT is a folder of parts, such as sales.parquet.",
		Args: cobra.ExactArgs(2),
	}
	flags := command.Flags()
	i.addInputFlags(flags)
	to := flags.String("to", "", "the output's `format` (default by its name)")
	compress := flags.String("compress", "", "the output's `compression`, such as gz or zst (default by its name)")
	overwrite := flags.Bool("overwrite", false, "replace an earlier output in the folder")
	command.RunE = func(command *cobra.Command, args []string) error {
		format, compression := infer.FormatOf(args[1])
		format = cmp.Or(*to, format)
		write := map[string]func(string, ...files.Option) pipeline.Sink{
			infer.CSV: files.WriteCSV, infer.TSV: files.WriteTSV, infer.JSON: files.WriteJSON, infer.Parquet: files.WriteParquet,
			infer.Avro: avro.Write,
		}[format]
		if write == nil {
			return fmt.Errorf("the format of %s is unknown, or is only read: give --to csv, tsv, json, parquet or avro", args[1])
		}
		options := []files.Option{files.Compress(cmp.Or(*compress, compression))}
		if format == infer.CSV || format == infer.TSV {
			options = append(options, files.Header())
		}
		if *overwrite {
			options = append(options, files.Overwrite())
		}
		t, err := i.inspect(command, args[0])
		if err != nil {
			return err
		}
		_, err = i.run(command, pipeline.AddMapper(pipeline.From(t.Source()), stage.NewValuesMapper).To(write(args[1], options...)))
		if errors.Is(err, files.ErrExists) && !*overwrite {
			return fmt.Errorf("%w; --overwrite replaces an earlier output", err)
		}
		return inFlags(err)
	}
	return command
}
