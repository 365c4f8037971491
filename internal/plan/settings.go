package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/task"
)

const (
	reducersSetting      = "odps.stage.reducer.num"
	stageReducersSetting = "odps.stage.reducer.%d.num"
	// runModeSettings is the prefix of those that choose a runtime, which checks them.
	runModeSettings = "odps.mr."
)

// applySettings adds the warehouses' settings to the job's, and gives MaxCompute's their effect.
// Any of those that has none is warned of.
func (c *compiler) applySettings() {
	graph, own := *c.Graph, c.Settings
	for _, catalog := range c.Catalogs() {
		graph.Settings = lo.Assign(catalog.Settings, graph.Settings)
	}
	c.Graph = &graph
	effective := []string{task.OverwriteSetting, task.InnerOutputSetting}
	for _, name := range effective {
		if value, set := c.Settings[name]; set && !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
			c.faults = append(c.faults, fmt.Errorf("the setting %s is %q: expected true or false", name, value))
		}
	}
	// A stage's number is that of the shuffles before it, so the mappers are 0.
	numbers := map[*Stage]int{}
	for _, s := range c.Stages {
		if name := task.AppendingSetting(own); name != "" && lo.FromPtr(s.Node.Sink).Overwrites {
			c.fault(s, s.Node.Site, fmt.Errorf("an option tells it to replace rows, and the setting %s=%s to keep them", name, own[name]))
		}
		numbers[s] = lo.Max(lo.Map(s.Inputs, func(input *Stage, _ int) int { return numbers[input] }))
		if s.Shuffle != nil {
			numbers[s]++
			effective = append(effective, c.setReducers(s, numbers[s]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if strings.HasPrefix(name, "odps.") && !strings.HasPrefix(name, runModeSettings) && !slices.Contains(effective, name) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("the setting %s has no effect on this job", name))
		}
	}
}

// setReducers returns the setting that it followed, if any. A number that the stage has of its own comes first.
func (c *compiler) setReducers(s *Stage, number int) string {
	name := fmt.Sprintf(stageReducersSetting, number)
	if !lo.HasKey(c.Settings, name) {
		name = reducersSetting
	}
	value, set := c.Settings[name]
	n, _ := strconv.Atoi(value)
	if !set || s.Shuffle.isCounted && s.Shuffle.Partitions != n || s.Node.Op != "" && s.Shuffle.Partitions == 1 && n != 1 {
		return ""
	}
	s.Shuffle.Partitions, s.Shuffle.isCounted = n, true
	if n < 1 || n > MaxReducers {
		c.fault(s, s.Node.Site, fmt.Errorf("the setting %s is %q: expected a number from 1 to %d", name, value, MaxReducers))
	}
	return name
}
