//go:build cgo

package main

import (
	"errors"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestSelectAndViews(t *testing.T) {
	inFolder(t, map[string]string{"in.txt": "a,1\nb,2\na,4\n"})
	script(t,
		`create table t (s string, n bigint) clustered by (s) sorted by (n desc) into 2 buckets;
			set odps.mr.run.mode=sql; tunnel upload in.txt t;
		create view if not exists totals (s, total) as select s, sum(n) from t group by s`)
	Equal(t, script(t, "select *, ';\\', null from totals order by s; -- it's done\nread totals (total) partition (s='a')"),
		"a\t5\t;\\\\\t\\N\nb\t2\t;\\\\\t\\N\n5\n")
	Fails(t, errors.New(script(t, "desc t; desc totals")), "Clustered by:", "n desc", "group by s")
	_, err := mr2(t, "", "-e", "drop view totals;\nselect * from totals")
	Fails(t, err, "line 2", "totals does not exist")
}
