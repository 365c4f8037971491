package task

import "strings"

// The settings of MaxCompute that make a job append to its outputs.
const (
	OverwriteSetting   = "odps.mapred.output.overwrite"
	InnerOutputSetting = "odps.mapred.inner.output.enable"
)

// AppendingSetting returns the setting that makes outputs append, or "".
func AppendingSetting(settings map[string]string) string {
	switch {
	case strings.EqualFold(settings[OverwriteSetting], "false"):
		return OverwriteSetting
	case strings.EqualFold(settings[InnerOutputSetting], "true"):
		return InnerOutputSetting
	}
	return ""
}
