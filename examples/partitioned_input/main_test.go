package main

import (
	"strings"
	"testing"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestBothWaysToChoosePartitions(t *testing.T) { InEachMode(t, testInMode) }

func testInMode(t *testing.T, setMode string) {
	w := Warehouse(t,
		"create table src (word string) partitioned by (pt string); create table dst (word string, n bigint) partitioned by (ds string);"+
			Upload(t, "src/pt=1", "a")+Upload(t, "src/pt=2", "b\nc")+Upload(t, "src/pt=3", "c")+setMode)
	var printed strings.Builder
	OK(t, run(t.Context(), []string{"src|pt=1", "dst|ds=one"}, &printed))
	OK(t, run(t.Context(), []string{"-since", "pt=2", "src", "dst|ds=some"}, &printed))
	Equal(t, printed.String(), "pt=1\t1 rows\npt=2\t2 rows\npt=3\t1 rows\n")
	Equal(t, Script(t, w, "read dst"), "a,1,one\nb,1,some\nc,2,some\n")
}
