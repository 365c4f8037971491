package join

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
)

// A filter costs a cache miss for each row, and where every row has a partner it saves nothing. So each period of a task's
// rows starts with a trial, which decides whether the rest is filtered. Rows are counted, not batches: the budget may cut those
// otherwise, and what is stored must not depend on it.
const (
	trialRows  = 2 << 10
	periodRows = 16 * trialRows
	// minDropped is about where filtering costs as much as storing the strangers would.
	minDropped = trialRows / 8
)

// sieve uses a Filter while that pays.
type sieve struct {
	*Filter
	// seen counts the period's rows, and dropped those of them that did not pass.
	seen, dropped int
	kept          []int32
}

// keep returns the rows whose keys may be the side's.
func (v *sieve) keep(encoding *codec.Key, keys batch.Vector, rows []int32, s *scratch) []int32 {
	v.kept = v.kept[:0]
	for len(rows) > 0 {
		if v.seen == periodRows {
			v.seen, v.dropped = 0, 0
		}
		isTrial, end := v.seen < trialRows, periodRows
		if isTrial {
			end = trialRows
		}
		n := min(len(rows), end-v.seen)
		kept := rows[:n]
		if isTrial || v.dropped >= minDropped {
			kept = v.Filter.keep(encoding, keys, kept, s)
			v.dropped += n - len(kept)
		}
		v.kept, rows = append(v.kept, kept...), rows[n:]
		v.seen += n
	}
	return v.kept
}
