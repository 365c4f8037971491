//go:build !cgo

package testkit

// HasCgo is set if DuckDB can be built in.
const HasCgo = false
