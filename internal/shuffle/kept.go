package shuffle

import (
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// KeepOn puts all runs on a disk that outlasts the job. It comes before the first writer.
func (in *Intake) KeepOn(disk *spill.Disk) { in.store, in.isKept = spill.NewStore(nil, disk), true }

// Kept is an Output of such an Intake, as plain data.
type Kept struct {
	Origin    Origin
	Samples   []Sample
	Measure   Measure
	Presorted bool
	Runs      []keptRun
}

// keptRun has no Index unless its ranges are sampled.
type keptRun struct{ Records, Index *keptSegment }

type keptSegment struct {
	Extents []spill.Extent
	End     int64
	Largest int
	Shared  []byte
}

func (s segment) kept() *keptSegment {
	if s.blob == nil {
		return nil
	}
	return &keptSegment{s.blob.Extents(), s.end, s.largest, s.shared}
}

// Kept describes the output, which no reader has used yet.
func (o Output) Kept() Kept {
	k := Kept{Origin: o.Origin, Samples: o.Samples, Measure: o.Measure, Presorted: o.presorted}
	for _, r := range o.runs {
		k.Runs = append(k.Runs, keptRun{r.kept(), r.index.kept()})
	}
	return k
}

// Reopen verifies what an earlier run kept. buffer is scratch space.
func (in *Intake) Reopen(t *task.Task, k Kept, buffer []byte) (_ Output, err error) {
	reopen := func(k *keptSegment) (s segment) {
		if k != nil && err == nil {
			s = segment{end: k.End, largest: k.Largest, shared: k.Shared}
			s.blob, err = in.store.Reopen(k.Extents, buffer, t.Pages, t.Poll)
		}
		return s
	}
	o := Output{Origin: k.Origin, Samples: k.Samples, Measure: k.Measure, intake: in, presorted: k.Presorted}
	for _, kept := range k.Runs {
		r := &run{segment: reopen(kept.Records), index: reopen(kept.Index), side: k.Origin.Side}
		o.runs = append(o.runs, r)
		if kept.Index == nil {
			r.directory, r.directoryAt = r.blob, r.end
		}
	}
	return o, err
}
