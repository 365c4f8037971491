package task

import "maps"

// Advance is how far a running task has come through its input.
type Advance struct {
	// Rows have been read, and have left the batch that they came in.
	Rows int64
	// Bytes is about how much of its input they took. A reducer has taken in all of its own from the start.
	Bytes int64
}

// Expect announces rows that a source is about to send, for some of its split's bytes, where the bytes that it reads do not tell.
func (t *Task) Expect(rows, bytes int64) {
	t.expectedRows += rows
	t.expectedBytes += bytes
}

func (t *Task) measureAdvance() Advance {
	first, read := t.steps[0], t.RecordsRead()
	rows, bytes := read, first.BytesIn
	if t.expectedRows > 0 {
		rows, bytes = t.expectedRows, t.expectedBytes
	}
	if first.RecordsIn == 0 {
		read -= t.waiting()
	}
	return Advance{Rows: read, Bytes: int64(float64(bytes) * float64(read) / float64(max(1, rows)))}
}

// Advance returns what the task last published. Any goroutine may call it.
func (t *Task) Advance() Advance {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.advance
}

// waiting counts the rows of the source's batch that come after the current one. Behind a slow stage they may be minutes of work.
func (t *Task) waiting() (rows int64) {
	if t.sending == nil {
		return 0
	}
	for _, row := range t.sending.Rows {
		if t.sending.Places[row] >= t.Place {
			rows++
		}
	}
	return rows
}

// Sample notes which stage is running. Another goroutine calls it at intervals, which costs a row nothing, where a clock would.
func (t *Task) Sample() {
	id, isKnown := t.currentStage()
	if !isKnown {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.samples == nil {
		t.samples = map[int]int64{}
	}
	t.samples[id]++
}

// currentStage races with the task on purpose. A read of one word sees some value that was written, and any recent one will do.
//
//go:norace
func (t *Task) currentStage() (id int, isKnown bool) {
	step := t.Current
	if step == nil || step.Stage == nil {
		return 0, false
	}
	return step.Stage.ID, true
}

// Samples returns how often each stage was found running, by ID.
func (t *Task) Samples() map[int]int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.samples)
}
