package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stream"
	"github.com/mr2/mr2/table"
)

// streamFlags has one dash before each name, as the original does.
type streamFlags struct {
	*flag.FlagSet
	runner
	conf stream.Conf

	inputs                   []streamInput
	columns, files           []string
	output                   *table.Spec
	partitioner              string
	noReducer, verbose, info bool
}

type streamInput struct {
	table.Spec
	columns []string
}

// parseTable reads [/project/]table[/p=v/...].
func parseTable(text string) (table.Spec, error) {
	if rest, hasProject := strings.CutPrefix(text, "/"); hasProject {
		_, text, _ = strings.Cut(rest, "/")
	}
	return table.ParseSpec(strings.Replace(strings.TrimSuffix(text, "/"), "/", "|", 1))
}

// splitCommand splits at spaces outside quotes. No other character means anything, as no shell runs the command.
func splitCommand(text string) (argv []string, _ error) {
	var quote rune
	inWord := false
	for _, r := range text {
		isGap := quote == 0 && unicode.IsSpace(r)
		if !isGap && !inWord {
			argv = append(argv, "")
		}
		inWord = !isGap
		switch {
		case isGap:
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		default:
			argv[len(argv)-1] += string(r)
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c is not closed", quote)
	}
	return argv, nil
}

func newStreamFlags() *streamFlags {
	f := &streamFlags{FlagSet: flag.NewFlagSet("stream", flag.ContinueOnError), conf: stream.Conf{Settings: map[string]string{}}}
	f.Func("input", "a `table[/p=v/...]` to read; may be repeated", func(text string) error {
		spec, err := parseTable(text)
		f.inputs = append(f.inputs, streamInput{spec, f.columns})
		return err
	})
	f.Func("columns", "the `names` to read from the inputs after it, or ALL", func(text string) error {
		f.columns = strings.Split(text, ",")
		if text == "ALL" {
			f.columns = nil
		}
		return nil
	})
	f.Func("output", "the `table[/p=v/...]` to overwrite", func(text string) error {
		if f.output != nil {
			return errors.New("there may be one output")
		}
		spec, err := parseTable(text)
		f.output = &spec
		return err
	})
	for name, argv := range map[string]*[]string{"mapper": &f.conf.Mapper, "combiner": &f.conf.Combiner, "reducer": &f.conf.Reducer} {
		f.Func(name, "the "+name+"'s `command`; no shell runs it", func(text string) (err error) {
			*argv, err = splitCommand(text)
			return err
		})
	}
	f.Func("numReduceTasks", "the `number` of reducers; 0, like -reducer NONE, only maps", func(text string) (err error) {
		f.conf.Reducers, err = strconv.Atoi(text)
		f.noReducer = f.conf.Reducers == 0
		return err
	})
	f.Func("file", "a `file` for the commands' folder; may be repeated", func(path string) error {
		f.files = append(f.files, path)
		return nil
	})
	f.pairFlag("cmdenv", "a variable for the commands", func(name, value string) { f.conf.Env = append(f.conf.Env, name+"="+value) })
	f.pairFlag("jobconf", "a setting: see go doc stream.Conf", func(name, value string) { f.conf.Settings[name] = value })
	f.StringVar(&f.partitioner, "partitioner", "", "`KeyFieldBasedPartitioner` partitions by num.key.fields.for.partition fields, or 1")
	f.BoolVar(&f.verbose, "verbose", false, "print the commands' standard error and the job's summary")
	f.BoolVar(&f.info, "info", false, "print this help")
	f.BoolFunc("background", "refused: end the line with & instead", func(string) error {
		return errors.New("there is no server to leave the job with: end the line with & instead")
	})
	common := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.addWarehouseFlags(common)
	common.VisitAll(func(shared *pflag.Flag) { f.Func(shared.Name, shared.Usage, shared.Value.Set) })
	f.SetOutput(io.Discard)
	return f
}

func (f *streamFlags) pairFlag(name, usage string, set func(name, value string)) {
	f.Func(name, usage+", as `name=value`", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		set(name, value)
		if !ok {
			return errors.New("expected name=value")
		}
		return nil
	})
}

func (f *streamFlags) configure() error {
	conf := &f.conf
	if f.noReducer || slices.Equal(conf.Reducer, []string{"NONE"}) {
		conf.Reducer, conf.Reducers, f.noReducer = nil, 0, true
	}
	switch {
	case f.NArg() > 0:
		return fmt.Errorf("%q belongs to no flag: put a command and its arguments in quotes", f.Arg(0))
	case len(f.inputs) == 0 || len(conf.Mapper) == 0 || len(conf.Reducer) == 0 && !f.noReducer:
		return errors.New("a stream job needs -input, -mapper and -reducer, which may be NONE")
	case slices.Equal(conf.Reducer, []string{"aggregate"}):
		return errors.New("the reducer aggregate is not supported")
	case strings.HasSuffix(f.partitioner, "KeyFieldBasedPartitioner"):
		conf.Settings["num.key.fields.for.partition"] = cmp.Or(conf.Settings["num.key.fields.for.partition"], "1")
	case f.partitioner != "":
		return errors.New("the only partitioner is KeyFieldBasedPartitioner")
	}
	w, err := f.openWarehouse()
	for _, in := range f.inputs {
		conf.Inputs = append(conf.Inputs, table.Read[record.Record](w, in.Table, table.In(in.Partition), table.Columns(in.columns...)))
	}
	conf.Output = pipeline.Discard()
	if f.output != nil {
		conf.Output = table.Write(w, f.output.Table, table.In(f.output.Partition))
	}
	return err
}

// shipFiles gives the commands a folder with copies of the files, which they can run by name.
func (f *streamFlags) shipFiles() error {
	for _, path := range f.files {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		shipped := filepath.Join(f.conf.Dir, filepath.Base(path))
		for _, argv := range [][]string{f.conf.Mapper, f.conf.Combiner, f.conf.Reducer} {
			if len(argv) > 0 && argv[0] == filepath.Base(path) {
				argv[0] = shipped
			}
		}
		if err := os.WriteFile(shipped, data, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func runStream(command *cobra.Command, args []string) (err error) {
	f := newStreamFlags()
	if err := f.Parse(args); errors.Is(err, flag.ErrHelp) || f.info {
		f.SetOutput(command.OutOrStdout())
		fmt.Fprintln(f.Output(), "usage: mr2", command.Use)
		f.PrintDefaults()
		return nil
	} else if err != nil {
		return err
	}
	if err := f.configure(); err != nil {
		return err
	}
	if len(f.files) > 0 {
		if f.conf.Dir, err = os.MkdirTemp("", "mr2-stream-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(f.conf.Dir)) }()
	}
	if err := f.shipFiles(); err != nil {
		return err
	}
	log := slog.NewTextHandler(command.ErrOrStderr(), nil)
	var logging job.Option
	if f.verbose {
		logging = job.Logger(slog.New(log))
	}
	result, err := f.run(command, f.conf.Pipeline(), logging)
	if err != nil {
		return err
	} else if f.verbose {
		command.PrintErr(result)
		return nil
	}
	for _, group := range slices.Sorted(maps.Keys(result.Counters)) {
		for _, name := range slices.Sorted(maps.Keys(result.Counters[group])) {
			command.PrintErrf("counter %s / %s = %d\n", group, name, result.Counters[group][name])
		}
	}
	return nil
}

func newStream() *cobra.Command {
	return &cobra.Command{
		Use:                "stream -input T -output T -mapper CMD -reducer CMD [flags]",
		Short:              "Run commands as the mapper and reducer of a job on tables",
		DisableFlagParsing: true,
		RunE:               runStream,
	}
}
