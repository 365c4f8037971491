package sqltext_test

import (
	"testing"

	"github.com/mr2/mr2/internal/base/sqltext"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestQuotesCannotBeClosedFromInside(t *testing.T) {
	Equal(t, sqltext.Identifier(`a"; --'`), `"a""; --'"`)
	Equal(t, sqltext.Literal(`a'; --"`), `'a''; --"'`)
}
