package local

import (
	"errors"
	"os"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"
)

// Exchange implements storage.Host.
func (FS) Exchange(a, b string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE); err != nil {
		return &os.LinkError{Op: "exchange", Old: a, New: b, Err: err}
	}
	return nil
}

// MkdirLike implements storage.Host.
func (FS) MkdirLike(name, model string) error {
	var like unix.Stat_t
	if err := unix.Stat(model, &like); err != nil {
		return err
	}
	if err := os.Mkdir(name, 0o700); err != nil {
		return err
	}
	return errors.Join(unix.Chown(name, int(like.Uid), int(like.Gid)), unix.Chmod(name, like.Mode), copyAttributes(model, name))
}

// copyAttributes copies the extended attributes, which hold access lists too.
func copyAttributes(from, to string) error {
	const maxAttribute = 64 << 10 // Linux's limit, on a value and on the list of names.
	size, err := unix.Listxattr(from, nil)
	if size <= 0 {
		return lo.Ternary(errors.Is(err, errors.ErrUnsupported), nil, err)
	}
	names, value := make([]byte, maxAttribute), make([]byte, maxAttribute)
	if size, err = unix.Listxattr(from, names); err != nil {
		return err
	}
	for name := range strings.FieldsFuncSeq(string(names[:size]), func(r rune) bool { return r == 0 }) {
		n, err := unix.Getxattr(from, name, value)
		if err == nil {
			err = unix.Setxattr(to, name, value[:n], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
