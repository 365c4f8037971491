// Command mr2 splits files by key, manages a warehouse of tables, and runs stream jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "mr2", Short: "Extended MapReduce on one machine", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(newSplit())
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
