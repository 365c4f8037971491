//go:build cgo

// Command duckdb runs one workload as SQL on DuckDB, with bench/workload's flags, and syncs its output.
package main

import (
	"database/sql"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2"
	"golang.org/x/sync/errgroup"
)

//go:embed *.sql
var queries embed.FS

func quoted(text string) string { return strings.ReplaceAll(text, "'", "''") }

func run() error {
	in, out := flag.String("in", "", "the folder of the input files"), flag.String("out", "", "a new folder for the output")
	memory, scratch := flag.String("memory", "4GiB", "the memory limit"), flag.String("scratch", os.TempDir(), "the folder for spills")
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "the number of threads")
	flag.Parse()
	query, err := queries.ReadFile(flag.Arg(0) + ".sql")
	if err != nil {
		return err
	}
	if err := os.Mkdir(*out, 0o777); err != nil {
		return err
	}
	db, err := sql.Open("duckdb", "")
	if err != nil {
		return err
	}
	settings := fmt.Sprintf("SET threads=%d; SET memory_limit='%s'; SET temp_directory='%s';", *workers, quoted(*memory), quoted(filepath.Join(*scratch, "duckdb")))
	_, err = db.Exec(settings + strings.NewReplacer("@IN@", quoted(*in), "@OUT@", quoted(*out)).Replace(string(query)))
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return syncTree(*out)
}

// syncTree syncs as many files at once as mr2 does.
func syncTree(root string) error {
	var group errgroup.Group
	group.SetLimit(32)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		group.Go(func() error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(file.Sync(), file.Close())
		})
		return err
	})
	return errors.Join(err, group.Wait())
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "duckdb:", err)
		os.Exit(1)
	}
}
