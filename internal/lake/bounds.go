package lake

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"reflect"
	"slices"

	spec "github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
)

// A manifest list has the bounds of each manifest's partitions. The library writes an empty string there as NULL, which
// tells every engine that the manifest has no value at all, so a filter skips its rows. Our commits mend their lists.
// Our scans mend those of others, and of earlier releases, as they read them.

// mayBeEmpty is for a partition whose values are strings or bytes.
func mayBeEmpty(t *table.Table, f spec.PartitionField) bool {
	switch f.Transform.(type) {
	case spec.IdentityTransform, spec.TruncateTransform:
		return slices.ContainsFunc(t.Metadata().Schemas(), func(s *spec.Schema) bool {
			source, known := s.FindTypeByID(f.SourceID())
			return known && (source.Equals(spec.PrimitiveTypes.String) || source.Equals(spec.PrimitiveTypes.Binary))
		})
	}
	return false
}

func mayHaveEmptyBounds(t *table.Table) bool {
	for _, layout := range t.Metadata().PartitionSpecs() {
		for _, f := range layout.Fields() {
			if mayBeEmpty(t, f) {
				return true
			}
		}
	}
	return false
}

// mendedList returns a snapshot's manifest list with an empty value for each such bound that is missing, or nil if none is.
// A manifest that has only NULLs gets those too, which costs no more than reading it.
func mendedList(store icebergio.IO, t *table.Table, snapshot table.Snapshot) ([]byte, error) {
	manifests, err := snapshot.Manifests(store)
	if err != nil {
		return nil, err
	}
	isChanged := false
	for _, m := range manifests {
		layout, summaries := t.Metadata().PartitionSpecByID(int(m.PartitionSpecID())), m.Partitions()
		if layout == nil || layout.NumFields() != len(summaries) {
			continue
		}
		for i := range summaries {
			for _, bound := range []**[]byte{&summaries[i].LowerBound, &summaries[i].UpperBound} {
				if len(lo.FromPtr(*bound)) == 0 && mayBeEmpty(t, layout.Field(i)) {
					isChanged = isChanged || *bound == nil
					*bound = &[]byte{}
				}
			}
		}
		// The library's builder would drop the manifest's first row ID.
		reflect.ValueOf(m).Elem().FieldByName("PartitionList").Set(reflect.ValueOf(&summaries))
	}
	if !isChanged {
		return nil, nil
	}
	return encodeList(t, snapshot, manifests)
}

func encodeList(t *table.Table, snapshot table.Snapshot, manifests []spec.ManifestFile) ([]byte, error) {
	var list bytes.Buffer
	err := spec.WriteManifestList(t.Metadata().Version(), &list, snapshot.SnapshotID, snapshot.ParentSnapshotID,
		&snapshot.SequenceNumber, lo.FromPtr(snapshot.FirstRowID), manifests)
	return list.Bytes(), err
}

// mendBounds is for a snapshot that has yet to be committed.
func mendBounds(ctx context.Context, t *table.Table, snapshot table.Snapshot) error {
	if !mayHaveEmptyBounds(t) {
		return nil
	}
	store, err := t.FS(ctx)
	if err != nil {
		return err
	}
	list, err := mendedList(store, t, snapshot)
	if err != nil || list == nil {
		return err
	}
	writable, ok := store.(icebergio.WriteFileIO)
	if !ok {
		return errors.New("its storage cannot write files")
	}
	return writable.WriteFile(snapshot.ManifestList, list)
}

// forScans returns a table that is good only for planning scans, in which no manifest list lacks a bound.
func forScans(t *table.Table) *table.Table {
	if !mayHaveEmptyBounds(t) {
		return t
	}
	return table.New(t.Identifier(), t.Metadata(), t.MetadataLocation(), func(ctx context.Context) (icebergio.IO, error) {
		store, err := t.FS(ctx)
		return mendingIO{store, t, t.Metadata().Snapshots()}, err
	}, nil)
}

type mendingIO struct {
	icebergio.IO
	table     *table.Table
	snapshots []table.Snapshot
}

func (m mendingIO) Open(name string) (icebergio.File, error) {
	if snapshot, isList := lo.Find(m.snapshots, func(s table.Snapshot) bool { return s.ManifestList == name }); isList {
		if list, err := mendedList(m.IO, m.table, snapshot); err != nil {
			return nil, err
		} else if list != nil {
			return listInMemory{bytes.NewReader(list)}, nil
		}
	}
	return m.IO.Open(name)
}

type listInMemory struct{ *bytes.Reader }

func (listInMemory) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (listInMemory) Close() error               { return nil }
