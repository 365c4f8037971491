package data

import (
	"bufio"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Digest stands for the rows of an output. Two are equal if the rows are, and
// for wordcount, sort and shipping, the order of their keys too.
type Digest struct{ Rows, Sum, Order uint64 }

// DigestOf reads a workload's output folder, taking its files by name.
func DigestOf(dir, workload string) (d Digest, err error) {
	ordered := strings.HasPrefix(workload, "wordcount") || strings.HasPrefix(workload, "sort") || workload == "shipping"
	buffer := make([]byte, 1<<20)
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "_") {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(file)
		for lines.Buffer(buffer, len(buffer)); lines.Scan(); d.Rows++ {
			d.Sum += xxh3.Hash(lines.Bytes())
			if ordered {
				key, _, _ := bytes.Cut(lines.Bytes(), []byte("\t"))
				d.Order = 31*d.Order + xxh3.Hash(key)
			}
		}
		return errors.Join(lines.Err(), file.Close())
	})
	return d, err
}

// WritesParquet reports whether a workload's output is Parquet, which DigestOf cannot read.
func WritesParquet(workload string) bool {
	return slices.Contains([]string{"convert", "events", "upsert", "denormalize"}, workload)
}
