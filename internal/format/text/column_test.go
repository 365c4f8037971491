package text_test

import (
	"io"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestNamesMatchLooselyUnlessOneMatchesBetter(t *testing.T) {
	for names, want := range map[string]int{"x, Order ID ": 1, "order_id,ORDERID": 1, "x,y": -1} {
		Equal(t, lo.Must(text.Match("OrderID", strings.Split(names, ","))), want)
	}
	_, err := text.Match("OrderID", []string{"order id", "order_id"})
	Fails(t, err, "OrderID")
}

func TestAnErrorHasThePathOfItsColumn(t *testing.T) {
	OK(t, text.InColumn("user", nil))
	Fails(t, text.InColumn("user", text.InColumn("tags", text.InElement(2, io.EOF))), "user.tags[2]", "EOF")
}
