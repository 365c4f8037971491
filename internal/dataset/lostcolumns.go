package dataset

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// checkColumns refuses to replace rows that the job has read, without a column that it neither read nor writes.
func (r rewrite) checkColumns(own []read, replaced []string) error {
	kept, stored := columnSet{}, map[string]bool{}
	isReplaced := lo.Keyify(replaced)
	for _, source := range own {
		files, err := r.within(source.files)
		if err != nil {
			return err
		}
		for name := range files {
			if lo.HasKey(isReplaced, folderOf(name)) {
				stored[""] = true
				for _, level := range PartitionOf(filepath.Dir(name)) {
					stored[strings.ToLower(level.Column)] = true
				}
			}
		}
		if len(files) > 0 {
			kept.addRows(source.target)
		}
	}
	if len(stored) == 0 {
		return nil
	}
	contents, err := r.storedContents()
	if err != nil {
		return err
	}
	for _, level := range r.layout.Levels {
		kept[text.Loosely(level.Name)] = true
	}
	for path, class := range r.layout.Contents.Columns {
		kept[text.Loosely(path)] = kept[text.Loosely(path)] || class == textClass
	}
	lost := lo.Reject(lo.Compact(lo.Keys(stored)), func(column string, _ int) bool { return lo.HasKey(kept, text.Loosely(column)) })
	lost = append(lost, lo.Reject(lo.Keys(contents.Columns), func(path string, _ int) bool { return kept.has(path) })...)
	slices.Sort(lost)
	return task.LostColumns(storage.DisplayPath(r.Dir), lost)
}

func (r rewrite) storedContents() (contents Contents, _ error) {
	description, err := commit.Description(r.Output)
	if err != nil {
		return contents, err
	} else if len(description) == 0 {
		return r.layout.guessContents(r.FS, r.Dir, r.job.Pool)
	}
	err = json.Unmarshal(description, &contents)
	return contents, err
}

// columnSet has columns by their loose paths, and tells of each whether it takes in all of its parts. "" stands for the whole row.
type columnSet map[string]bool

func (s columnSet) addRows(target *Target) {
	if target.Shape.IsScalar || target.Shape.Root.Marshalers.Has(schema.UnmarshalsJSON) {
		s[""] = true
		return
	}
	s.addFields("", target.Shape.Fields)
}

func (s columnSet) addFields(prefix string, fields []schema.Field) {
	for _, f := range fields {
		for _, name := range lo.Compact([]string{f.Name, f.Alias}) {
			s.add(prefix+text.Loosely(name), f.Type.NonNull())
		}
	}
}

func (s columnSet) add(path string, t *schema.Type) {
	s[path] = s[path] || t.IsScalar()
	switch {
	case t.IsScalar():
	case t.Kind == schema.Struct:
		s.addFields(path+".", t.Fields)
	default:
		s.add(path+"[]", t.Elem.NonNull())
	}
}

// has reports whether a column is in the set, or is a part of one that is there whole.
func (s columnSet) has(path string) bool {
	path = text.Loosely(path)
	for end := range path {
		if (end == 0 || path[end] == '.' || path[end] == '[') && s[path[:end]] {
			return true
		}
	}
	return lo.HasKey(s, path)
}
