package option_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

type public opaque.Box[*option.Option[[]int]]

const (
	reading option.Use = 1 << iota
	writing
)

func adding(n int, uses option.Use) public {
	return public(option.Setter(fmt.Sprint("Add ", n), uses, func(s *[]int) { *s = append(*s, n) }))
}

func TestOptionsApplyInOrderAndEveryFaultIsListed(t *testing.T) {
	refused := public(option.New("Refused", reading, func(*[]int) error { return errors.New("it is refused") }))
	var got []int
	calls, err := option.Apply(&got, reading, []public{adding(1, reading), {}, adding(2, writing), refused, adding(3, reading|writing)})
	Equal(t, got, []int{1, 3})
	Equal(t, calls, []string{"Add 1", "Refused", "Add 3"})
	Fails(t, err, "the option Add does not apply", "it is refused")
}
