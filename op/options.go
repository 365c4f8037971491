package op

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// Option adjusts an operator. Giving one to an operator that it does not name is a fault of the plan.
type Option opaque.Box[*option.Option[settings]]

const (
	forAsOfJoin option.Use = 1 << iota
	forTryMap
	forBatches
)

type settings struct {
	tolerance            *time.Duration
	rejects              *stage.Output[files.BadRow]
	maxRejects           int64
	concurrency, retries int
	rate                 rate.Limit
}

func newOption[T int | int64 | float64 | time.Duration](name string, uses option.Use, value, least T, set func(*settings)) Option {
	return Option(option.New(task.Call(name, value), uses, func(s *settings) error {
		if isEnough := value >= least; !isEnough { // NaN is not.
			return fmt.Errorf("%s is %v, and must be at least %v", name, value, least)
		}
		set(s)
		return nil
	}))
}

// configure gives a node the options.
func configure(node *plan.Node, use option.Use, options []Option) *settings {
	s := &settings{concurrency: 1, rate: rate.Inf}
	calls, err := option.Apply(s, use, options)
	fault(node, err)
	node.Parameters += strings.Join(calls, "")
	if s.rejects != nil {
		node.Rejects = new(task.LabelOf(*s.rejects))
	}
	return s
}

// Within makes [AsOfJoin] and [LeftAsOfJoin] pass over a right row that is older than this. Their times must be time.Time or scalar.Date.
func Within(tolerance time.Duration) Option {
	return newOption("Within", forAsOfJoin, tolerance, 0, func(s *settings) { s.tolerance = &tolerance })
}

// Reject makes [TryMap] and [MapBatches] send up to limit failed rows to an output, as [files.Reject] does.
// A bad row's Text is the row as JSON, and its Reason is the error.
func Reject(output stage.Output[files.BadRow], limit int64) Option {
	return newOption("Reject", forTryMap|forBatches, limit, 0, func(s *settings) { s.rejects, s.maxRejects = &output, limit })
}

// Concurrency lets [MapBatches] make so many calls at once. The default is one.
func Concurrency(calls int) Option {
	return newOption("Concurrency", forBatches, calls, 1, func(s *settings) { s.concurrency = calls })
}

// Rate lets [MapBatches] start at most so many calls in a second, retries included.
func Rate(perSecond float64) Option {
	const least = 0.001
	return newOption("Rate", forBatches, perSecond, least, func(s *settings) { s.rate = rate.Limit(perSecond) })
}

// Retries makes [MapBatches] repeat a failed call up to n times. The pause starts at about 100 ms, and doubles up to 30 s.
func Retries(n int) Option {
	return newOption("Retries", forBatches, n, 0, func(s *settings) { s.retries = n })
}
