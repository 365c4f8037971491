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
