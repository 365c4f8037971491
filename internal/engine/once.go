package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/storage"
)

// These end a job that has nothing to do, which has then succeeded.
var (
	ErrDuplicate  = ledger.ErrDuplicate
	ErrNothingNew = errors.New("no input is new")
)

func isIncremental(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Stages, func(s *plan.Stage) bool { return lo.FromPtr(s.Node.Source).OnlyNew })
}

// checkLedgers reports what keeps a job from remembering its key or its inputs.
func (c Config) checkLedgers(p *plan.Plan) error {
	var faults []error
	if (c.Key != "" || isIncremental(p)) &&
		!slices.ContainsFunc(p.Stages, func(s *plan.Stage) bool { return lo.FromPtr(s.Node.Sink).Ledger != nil }) {
		faults = append(faults,
			errors.New("an idempotency key and OnlyNew are stored with the outputs, so the job must write files, a table or a database"))
	}
	if isIncremental(p) && c.Name == "" {
		faults = append(faults, errors.New("OnlyNew goes by the job's name: give it one with job.Name"))
	}
	for _, resource := range p.Resources {
		if resource.Source.OnlyNew {
			faults = append(faults, fmt.Errorf("resource %q: it is read whole, so it cannot take OnlyNew", resource.Name))
		}
	}
	return plan.Invalid(faults)
}

// output is a sink with a ledger.
type output struct {
	*plan.Stage
	ledger ledger.Store
}

func (o output) isInFileCommit() bool {
	_, ok := o.ledger.(commit.Ledger)
	return ok
}

// consultLedgers finds the outputs that have the job's key, and what it has read before.
func (j *Job) consultLedgers() (err error) {
	if j.Config.Key == "" && !isIncremental(j.Plan) {
		return nil
	}
	for _, s := range j.Plan.Stages {
		if open := lo.FromPtr(s.Node.Sink).Ledger; open != nil {
			store, err := open(j.Job)
			if err != nil {
				return fmt.Errorf("stage %q: %w", s.Name, err)
			}
			j.outputs = append(j.outputs, output{s, store})
		}
	}
	if j.committed, err = j.findKey(); err != nil || !isIncremental(j.Plan) {
		return err
	}
	if apart := lo.UniqBy(j.outputs, func(o output) any { return o.ledger.Commit() }); len(apart) > 1 {
		return fmt.Errorf("OnlyNew needs outputs that commit together, which %q and %q do not", apart[0].Name, apart[1].Name)
	}
	return j.Entry.Consult(j.Context, lo.Map(j.outputs, func(o output, _ int) ledger.Store { return o.ledger }))
}

// findKey returns the sinks that a job with the key has committed to. If that is all, it returns ErrDuplicate too.
func (j *Job) findKey() (map[*plan.Stage]bool, error) {
	committed, earlier := map[*plan.Stage]bool{}, ""
	// A commit may come between two looks, so after a find the others are looked at again.
	for pass := 0; j.Config.Key != "" && pass <= min(1, len(committed)); pass++ {
		for _, o := range lo.Reject(j.outputs, func(o output, _ int) bool { return committed[o.Stage] }) {
			id, err := ledger.JobWith(j.caller, o.ledger, j.Config.Key)
			if err != nil {
				return nil, fmt.Errorf("stage %q: %w", o.Name, err)
			} else if id != "" {
				committed[o.Stage], earlier = true, cmp.Or(earlier, id)
			}
		}
	}
	with, without := lo.FilterReject(lo.Filter(j.outputs, func(o output, _ int) bool { return o.isInFileCommit() }),
		func(o output, _ int) bool { return committed[o.Stage] })
	if len(with) > 0 && len(without) > 0 {
		return nil, fmt.Errorf("the idempotency key was committed to %v but not to %v: jobs that share an output need keys of their own",
			with[0].ledger, without[0].ledger)
	} else if len(committed) > 0 && len(committed) == len(j.outputs) {
		j.record.noteEarlier(earlier)
		return committed, ErrDuplicate
	}
	return committed, nil
}

// excuse returns ErrDuplicate in place of an error if a twin has done the job meanwhile. It may have caused that error.
func (j *Job) excuse(err error) error {
	if err == nil || j.Config.Key == "" || j.outputs == nil || j.caller.Err() != nil || errors.Is(err, commit.ErrCommitted) ||
		errors.Is(err, commit.ErrInDoubt) || j.record.hasEarlier() {
		return err
	}
	for i, o := range j.outputs {
		if l, ok := o.ledger.(commit.Ledger); ok { // Its store's requests have ended with the job.
			l.FS = storage.Lasting(l.FS)
			j.outputs[i].ledger = l
		}
	}
	if _, found := j.findKey(); errors.Is(found, ErrDuplicate) {
		return found
	} else if errors.Is(err, ErrDuplicate) {
		return cmp.Or(found, fmt.Errorf("%w: a job with this idempotency key is committing, or died while it did: run it again",
			ledger.ErrConflict))
	}
	return err
}

// fileLedgers lists, once each, those that the commit of files writes.
func (j *Job) fileLedgers() []commit.Ledger {
	return lo.UniqBy(lo.FilterMap(j.outputs, func(o output, _ int) (commit.Ledger, bool) {
		l, ok := o.ledger.(commit.Ledger)
		return l, ok
	}), func(l commit.Ledger) [2]string { return [2]string{l.Dir, l.Scope} })
}
