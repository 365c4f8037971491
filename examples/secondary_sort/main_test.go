package main

import (
	"testing"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestRowsAreSortedByBothNumbers(t *testing.T) { InEachMode(t, testInMode) }

func testInMode(t *testing.T, setMode string) {
	w := Warehouse(t, "create table ss_in (key bigint, value bigint); create table ss_out (key bigint, value bigint);"+
		Upload(t, "ss_in", "1,2\n2,1\n1,1\n2,10\n1,\n-3,4\n1,2\n")+setMode)
	OK(t, run(t.Context(), []string{"ss_in", "ss_out"}))
	Equal(t, Script(t, w, "read ss_out"), "-3,4\n1,\\N\n1,1\n1,2\n1,2\n2,1\n2,10\n")
}
