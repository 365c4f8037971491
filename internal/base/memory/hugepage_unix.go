//go:build unix && !linux

package memory

// PreferHugePages is for a region of which most will be touched.
func PreferHugePages([]byte) {}
