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
	"slices"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/tpch"
)

//go:embed *.sql tpch
var queries embed.FS

func quoted(text string) string { return strings.ReplaceAll(text, "'", "''") }

func run() error {
	in, out := flag.String("in", "", "the folder of the input files"), flag.String("out", "", "a new folder for the output")
	memory, scratch := flag.String("memory", "4GiB", "the memory limit"), flag.String("scratch", os.TempDir(), "the folder for spills")
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "the number of threads")
	digest := flag.Bool("digest", false, "print a digest of the Parquet in -out, and run nothing")
	rewrite := flag.Bool("rewrite", false, "write the Parquet in -in again as DuckDB does, and run nothing")
	flag.Parse()
	db, err := sql.Open("duckdb", "")
	if err != nil {
		return err
	}
	settings := fmt.Sprintf("SET threads=%d; SET memory_limit='%s'; SET temp_directory='%s';",
		*workers, quoted(*memory), quoted(filepath.Join(*scratch, "duckdb")))
	_, err = db.Exec(settings)
	switch {
	case err != nil:
	case *digest:
		var d data.Digest
		if d, err = digestOf(db, *out); err == nil {
			fmt.Println(d.Rows, d.Sum)
		}
	case *rewrite:
		err = rewriteParquet(db, *in)
	default:
		return errors.Join(runQuery(db, flag.Arg(0), *in, *out), db.Close(), syncTree(*out))
	}
	return errors.Join(err, db.Close())
}

func runQuery(db *sql.DB, name, in, out string) error {
	query, err := queries.ReadFile(lo.Ternary(slices.Contains(tpch.Names(), name), "tpch/", "") + name + ".sql")
	if err == nil {
		err = os.Mkdir(out, 0o777)
	}
	if err == nil {
		_, err = db.Exec(strings.NewReplacer("@IN@", quoted(in), "@OUT@", quoted(out)).Replace(string(query)))
	}
	return err
}

// digestOf takes in the names and types of the columns too.
func digestOf(db *sql.DB, dir string) (d data.Digest, err error) {
	const query = `SELECT count(*), ((sum(hash(t)) + hash(any_value(typeof(t)))) % 1000000000000000003)::UBIGINT FROM read_parquet(?) t`
	err = db.QueryRow(query, dir+"/**/*.parquet").Scan(&d.Rows, &d.Sum)
	return d, err
}

// rewriteParquet lets both sides read the layout that DuckDB likes best.
func rewriteParquet(db *sql.DB, dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	for i := 0; i < len(paths) && err == nil; i++ {
		_, err = db.Exec(fmt.Sprintf("COPY (FROM '%s') TO '%[1]s' (FORMAT parquet, USE_TMP_FILE true)", quoted(paths[i])))
	}
	return err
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
