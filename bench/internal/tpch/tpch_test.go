package tpch_test

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/tpch"
	"github.com/mr2/mr2/job"
)

func cellsOf(separator string, paths ...string) (rows [][]string) {
	for _, path := range paths {
		for line := range strings.Lines(string(lo.Must(os.ReadFile(path)))) {
			rows = append(rows, strings.Split(line, separator))
		}
	}
	return rows
}

// isAlike allows for the answers' rounding to cents, and for their padding.
func isAlike(got, want string, tolerance float64) bool {
	got, want = strings.TrimSpace(got), strings.TrimSpace(want)
	a, errA := strconv.ParseFloat(got, 64)
	b, errB := strconv.ParseFloat(want, 64)
	return got == want || cmp.Or(errA, errB) == nil && math.Abs(a-b) <= tolerance
}

func TestEachQueryGivesTheOfficialAnswerIn128MiB(t *testing.T) {
	tables, answers := os.Getenv("MR2_TPCH"), os.Getenv("MR2_TPCH_ANSWERS")
	if tables == "" || answers == "" {
		t.Skip("set MR2_TPCH to a folder with the tables at scale 1, and MR2_TPCH_ANSWERS to one with q1.txt to q22.txt")
	}
	for _, name := range tpch.Queries() {
		t.Run(name, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "out")
			if _, err := job.Run(t.Context(), tpch.Jobs()[name](tables, out), job.Memory(128<<20)); err != nil {
				t.Fatal(err)
			}
			got := cellsOf("\t", lo.Must(filepath.Glob(filepath.Join(out, "part*")))...)
			want := cellsOf("|", filepath.Join(answers, name+".txt"))[1:]
			if len(got) != len(want) {
				t.Fatalf("there are %d rows, and %d in the answer", len(got), len(want))
			}
			tolerance := lo.Ternary(name == "q17", 0.1, 0.0051) // Its answer has the error of a float's sum.
			for i, row := range got {
				if !slices.EqualFunc(row, want[i], func(a, b string) bool { return isAlike(a, b, tolerance) }) {
					t.Fatalf("row %d is %q, and %q in the answer", i+1, row, want[i])
				}
			}
		})
	}
}
