package statement_test

import (
	"fmt"
	"testing"

	"github.com/mr2/mr2/internal/cli/statement"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestStatementsEndAtSemicolonsOutsideQuotesAndComments(t *testing.T) {
	var got []string
	for s, err := range statement.All("show tables; -- not; this\nselect ';';\ndrop t") {
		if err != nil {
			Fails(t, err, "line 3")
			break
		}
		got = append(got, fmt.Sprintf("%T", s))
	}
	Equal(t, got, []string{"*statement.ShowTables", "*statement.Select"})
}

func TestEachStatementIsParsedIntoItsParts(t *testing.T) {
	for script, want := range map[string]string{
		"drop table if exists p.`T`":                            "&{{1} T true}",
		"alter table t drop partition (d='a'), partition (d=b)": "&{{1} t [d=a d=b] true false}",
		"truncate table t partition (d=1)":                      "&{{1} t [d=1]}",
		"desc t":                                                "&{{1} t}",
		"\nshow partitions t":                                   "&{{2} t}",
		"read t (a, b) partition (d=1) 5":                       "&{{1} t [a b] d=1 5}",
		"add file a.txt as b -f":                                "&{{1} b a.txt   true}",
		"drop resource b":                                       "&{{1} b}",
		"setproject a.b=c":                                      "&{{1} a.b c true}",
		"tunnel upload 'a b.txt' t -h true":                     "&{{1} true [a b.txt t -h true]}",
	} {
		Equal(t, fmt.Sprint(only(t, script)), want)
	}
}

func TestCreateTakesEveryClause(t *testing.T) {
	create := only(t, `create table if not exists t (a bigint comment 'the key', b map<string,decimal(9,2)>) comment 'sales'
partitioned by (d string) range clustered by (a) sorted by (a desc) into 4 buckets
tblproperties ('compression'='zstd') lifecycle 7`).(*statement.Create)
	Equal(t, []any{create.Name, create.IfNotExists, create.HasLifecycle}, []any{"t", true, true})
	Equal(t, create.Columns.String(), "a:bigint,b:map<string,decimal(9,2)>")
	Equal(t, create.Clustering.Buckets, 4)
}

func only(t *testing.T, script string) statement.Statement {
	t.Helper()
	var all []statement.Statement
	for s, err := range statement.All(script) {
		OK(t, err)
		all = append(all, s)
	}
	Equal(t, len(all), 1)
	return all[0]
}
