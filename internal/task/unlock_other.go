//go:build !amd64 || race

package task

import "sync/atomic"

func unlock(lock *uint32) { atomic.StoreUint32(lock, 0) }
