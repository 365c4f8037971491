package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/cli/splitter"
)

func newSplit() *cobra.Command {
	var o splitter.Options
	var r runner
	command := &cobra.Command{
		Use:   "split --by 0[,1] [flags] -o DIR FILE...",
		Short: "Write one file for each key, with its rows in input order",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, inputs []string) error {
			o.Inputs = inputs
			p, err := splitter.Pipeline(o)
			if err != nil {
				return err
			}
			_, err = r.run(command, p)
			if errors.Is(err, files.ErrExists) && !o.Overwrite {
				return fmt.Errorf("%w; --overwrite replaces an earlier output", err)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&o.By, "by", nil, "the key's `columns`: numbers from 0 or, with --header, names")
	flags.StringVarP(&o.Output, "output", "o", "", "the `folder` to write")
	flags.StringVar(&o.Delimiter, "delimiter", "", "the `text` between fields (default a tab, and in .csv files a comma)")
	flags.BoolVar(&o.Header, "header", false, "each file starts with a header, and each output file gets it")
	flags.StringVar(&o.Compression, "compress", "none", "the output's `compression`: none, gz, bz2, zst, xz or lz4")
	flags.BoolVar(&o.DropKeys, "drop-keys", false, "leave the key's columns out of the rows")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "replace an earlier output in the folder")
	r.addFlags(flags)
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("by"), command.MarkFlagRequired("output")))
	return command
}
