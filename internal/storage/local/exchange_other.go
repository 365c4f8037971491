//go:build !linux

package local

import "errors"

// Exchange implements storage.Host.
func (FS) Exchange(_, _ string) error { return errors.ErrUnsupported }

// MkdirLike implements storage.Host.
func (FS) MkdirLike(_, _ string) error { return errors.ErrUnsupported }
