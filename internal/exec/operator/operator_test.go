package operator_test

import (
	"errors"
	"testing"

	"github.com/mr2/mr2/internal/exec/operator"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

type byPointer struct{ calls []string }

func (b *byPointer) Setup(context string) error {
	b.calls = append(b.calls, context)
	return nil
}

func TestOptionalMethodsAreFoundOrRefused(t *testing.T) {
	instance := &byPointer{}
	op := operator.Lifecycle(instance, "context")
	OK(t, errors.Join(op.Fault, op.Setup()))
	Equal(t, []any{instance.calls, op.Cleanup == nil}, []any{[]string{"context"}, true})
	Fails(t, operator.Lifecycle(byPointer{}, "context").Fault, "Setup method that would never be called")
	Fails(t, operator.Lifecycle(instance, 1).Fault, "Setup(int) error")
}
