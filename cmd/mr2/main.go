// Command mr2 splits, describes and converts files, manages a warehouse of tables, and runs stream jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "mr2 [-e STATEMENTS | -f FILE]", Short: "Run MaxCompute's statements on a warehouse of tables, from a flag or standard input",
		SilenceUsage: true, SilenceErrors: true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	runStatements(root)
	root.AddCommand(newSplit(), newSchema(), newConvert(), newImport(), newStream())
	return root
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := newRoot().ExecuteContext(ctx)
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "mr2: interrupted; the unfinished output was removed")
		os.Exit(130)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "mr2:", err)
		os.Exit(1)
	}
}
