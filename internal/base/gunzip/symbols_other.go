//go:build !amd64

package gunzip

const hasAssembly = false

func decodeInRegisters(r *Reader, limit int) entry { return r.decodeUntil(limit) }
