package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mr2/mr2/internal/cli/console"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sqlmode"
)

func (r *runner) console(command *cobra.Command) (*console.Console, error) {
	w, err := r.openWarehouse()
	return &console.Console{
		Warehouse: w, Out: command.OutOrStdout(), Notes: command.ErrOrStderr(), Terminal: isTerminal(command.OutOrStdout()),
		Options: r.options(),
		SQL:     console.SQL{Query: sqlmode.Query[record.Record], Describe: sqlmode.Describe},
		RunJob: func(_ context.Context, p pipeline.Pipeline, options ...job.Option) (*job.Result, error) {
			return r.run(command, p, options...)
		},
	}, err
}

// runStatements makes the root command run a script.
func runStatements(root *cobra.Command) {
	var r runner
	r.addWarehouseFlags(root.Flags())
	inline := root.Flags().StringP("execute", "e", "", "the `statements` to run")
	path := root.Flags().StringP("file", "f", "", "a `file` of statements to run")
	root.MarkFlagsMutuallyExclusive("execute", "file")
	root.RunE = func(command *cobra.Command, _ []string) (err error) {
		data := []byte(*inline)
		stdin, _ := command.InOrStdin().(io.Writer)
		switch {
		case command.Flags().Changed("file"):
			data, err = os.ReadFile(*path)
		case command.Flags().Changed("execute"):
		case isTerminal(stdin):
			return command.Help()
		default:
			data, err = io.ReadAll(command.InOrStdin())
		}
		if err != nil {
			return err
		}
		script, err := console.Decode(data)
		if err != nil {
			return fmt.Errorf("line %d: %w", 1+strings.Count(script, "\n"), err)
		}
		c, err := r.console(command)
		if err != nil {
			return err
		}
		return c.Run(command.Context(), script)
	}
}

func newImport() *cobra.Command {
	var r runner
	command := &cobra.Command{
		Use:   "import DIR",
		Short: "Copy in a project folder of MaxCompute's local mode",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			c, err := r.console(command)
			if err != nil {
				return err
			}
			return c.Import(command.Context(), args[0])
		},
	}
	r.addWarehouseFlags(command.Flags())
	return command
}
