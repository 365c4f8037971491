package delimited

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
)

// readArchive reads the members of a zip file in turn, as a folder's files would be.
func (r *reader) readArchive(opened io.ReaderAt) error {
	archive, err := zip.NewReader(opened, r.Size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // No member is written anywhere.
		return fmt.Errorf("the file is damaged, or not what .zip says: %w", err)
	}
	all := lo.Reject(archive.File, func(member *zip.File, _ int) bool {
		return member.FileInfo().IsDir() || slices.ContainsFunc(strings.Split(path.Clean(member.Name), "/"), dataset.IsHidden)
	})
	picked := lo.Filter(all, func(member *zip.File, _ int) bool { return r.picks(member.Name) })
	if len(picked) == 0 && len(all) > 0 {
		return fmt.Errorf("none of its %d members, such as %q, matches %q", len(all), all[0].Name, r.Members)
	}
	for _, member := range picked {
		if err := r.readMember(member); err != nil {
			return membersHint(err, member, picked)
		}
	}
	return nil
}

// picks matches a pattern with a member's whole name, or with its last element.
func (d *Dialect) picks(name string) bool {
	name = strings.ToLower(name)
	return d.Members == nil || slices.ContainsFunc(d.Members, func(pattern string) bool {
		whole, _ := path.Match(strings.ToLower(pattern), name) // The plan has checked it.
		last, _ := path.Match(strings.ToLower(pattern), path.Base(name))
		return whole || last
	})
}

// membersHint explains the failure of a member that is of another kind than some others.
func membersHint(err error, failed *zip.File, members []*zip.File) error {
	for _, other := range members {
		if extension := path.Ext(other.Name); extension != "" && !strings.EqualFold(extension, path.Ext(failed.Name)) {
			return fmt.Errorf("%w; if this member is not data, give the option files.Members a pattern such as %q", err, "*"+extension)
		}
	}
	return err
}

func (r *reader) readMember(member *zip.File) error {
	*r.Dialect, r.name, r.linesPassed = *r.file.Dialect, r.Path+"/"+member.Name, 0
	r.scanner = scanner{Dialect: r.Dialect, task: r.step.Task, buffer: r.scanner.buffer}
	c, _ := CompressionOf(member.Name)
	if member.Flags&1 != 0 || c.Extension == zipExtension {
		return errors.New("it is encrypted, or an archive itself: unpack it first")
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	return errors.Join(r.readWhole(content, c, 0), content.Close())
}
