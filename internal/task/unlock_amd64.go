//go:build !race

package task

// unlock needs no locked instruction, which would cost each emitted row: here no store overtakes an earlier access.
func unlock(lock *uint32) { *lock = 0 }
