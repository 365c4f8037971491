package runmode

import (
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

type named struct {
	engine.Runtime
	name  string
	fault error
}

func (n named) Name() string           { return n.name }
func (n named) Check(*plan.Plan) error { return n.fault }

func TestTheChoice(t *testing.T) {
	sql, unfit, cluster := named{name: "sql"}, named{name: "sql", fault: errors.New("unfit")}, named{name: "cluster"}
	for _, c := range []struct {
		Options
		setting, want string
	}{
		{Options{SQL: sql}, "", "[lot] <nil>"},
		{Options{SQL: sql}, "SQL", "[sql] <nil>"},
		{Options{SQL: sql, Mode: sqlplan.Hybrid}, "lot", "[sql lot] <nil>"},
		{Options{SQL: unfit}, "sql", "[sql] unfit"},
		{Options{SQL: unfit}, "hybrid", "[lot] <nil>"},
		{Options{SQL: sql, Cluster: cluster}, "hybrid", "[cluster] <nil>"},
		{Options{Cluster: cluster}, "sql", "[] a cluster does not run the mode sql"},
	} {
		choices, err := c.choose(&plan.Plan{Graph: &plan.Graph{Settings: map[string]string{sqlplan.ModeSetting: c.setting}}})
		Equal(t, fmt.Sprint(lo.Map(choices, func(c engine.Choice, _ int) string { return c.Name() }), " ", err), c.want)
	}
}
