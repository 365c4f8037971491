// Package jobkit holds what tests of whole jobs share.
package jobkit

import (
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/job"
)

// Configure returns an option that changes what no public one can.
func Configure(set func(*runmode.Options)) job.Option { return job.Option(opaque.Wrap(set)) }

// ForceSpills makes every sorter tiny and keeps no shuffle in memory.
func ForceSpills(on bool) job.Option {
	return Configure(func(c *runmode.Options) { c.ForceSpills = on })
}

// OnFS runs a job on another file system.
func OnFS(fs storage.FS) job.Option { return Configure(func(c *runmode.Options) { c.FS = fs }) }

// Shrink halves the sizes that the planner compares with so many times, so that a few rows go the ways of many.
func Shrink(halvings int) job.Option {
	return Configure(func(c *runmode.Options) { c.Shrink = halvings })
}
