package lake

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// pathOf returns a location as a job's file system names it.
func pathOf(location string) (string, error) {
	scheme, rest, hasScheme := strings.Cut(location, "://")
	switch {
	case strings.HasPrefix(location, "file:"):
		path := strings.TrimPrefix(strings.TrimPrefix(location[len("file:"):], "//localhost"), "//")
		if inner := strings.TrimPrefix(path, "/"); filepath.VolumeName(inner) != "" {
			path = inner
		}
		return localPath(path), nil
	case !hasScheme:
		return location, nil
	case scheme == "s3" || scheme == "s3a" || scheme == "s3n":
		return "s3://" + rest, nil
	}
	return "", fmt.Errorf("%s is neither on this machine nor on S3", location)
}

// localPath finds the file of a location's path. Iceberg takes that as it stands, with any % in a name,
// but the Go library takes it for a URL's. So a name is unescaped unless it exists as it is.
func localPath(path string) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		unescaped, err := url.PathUnescape(name)
		if err != nil || unescaped == name {
			continue
		}
		if _, absent := os.Lstat(strings.Join(names[:i+1], "/")); absent != nil {
			names[i] = unescaped
		}
	}
	return strings.Join(names, "/")
}

// forLibrary returns a location as the Go library's file system takes it.
func forLibrary(location string) string {
	name, err := pathOf(location)
	if err != nil || !strings.HasPrefix(location, "file:") {
		return location
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(name), "/")}).String()
}

// dataLocation returns the folder of a table's new data files.
func dataLocation(t *table.Table) string {
	return strings.TrimRight(t.Properties().Get(table.WriteDataPathKey, strings.TrimRight(t.Location(), "/")+"/data"), "/")
}

// useCatalogsStore has the job reach a table's data as the catalog reaches its metadata: by its endpoint, with its credentials.
func useCatalogsStore(job *task.Job, t *table.Table) error {
	for _, location := range []string{t.Location(), dataLocation(t)} {
		path, _ := pathOf(location) // A file there is refused when it is needed.
		store, isObject := storage.StoreOf(job.FS, path)
		borrower, ok := store.(interface {
			Borrow(dir string, as func(any) bool)
		})
		if !isObject || !ok {
			continue
		}
		files, err := t.FS(job.Context)
		if err != nil {
			return err
		}
		if bucket, ok := files.(interface{ As(any) bool }); ok {
			borrower.Borrow(path, bucket.As)
		}
	}
	return nil
}

// withLiteralPaths returns a new snapshot in a form that other engines can follow. The library escapes the local paths
// of its manifests as in a URL, such as a space in the table's folder, and then only the library finds those files.
func withLiteralPaths(ctx context.Context, t *table.Table, snapshot table.Snapshot) (table.Snapshot, error) {
	isEscaped := func(location string) bool {
		return strings.HasPrefix(location, "file:") && strings.Contains(location, "%")
	}
	if !isEscaped(snapshot.ManifestList) || strings.Contains(t.Location()+t.Properties()[table.WriteMetadataPathKey], "%") {
		return snapshot, nil
	}
	unescape := func(location string) string { return lo.Must(url.PathUnescape(location)) } // The library has escaped or opened it.
	files, err := t.FS(ctx)
	if err != nil {
		return snapshot, err
	}
	manifests, err := snapshot.Manifests(files)
	if err != nil {
		return snapshot, err
	}
	manifests = slices.Clone(manifests)
	for i, m := range manifests {
		if isEscaped(m.FilePath()) && m.SnapshotID() == snapshot.SnapshotID {
			manifests[i] = spec.NewManifestFile(m.Version(), unescape(m.FilePath()), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
				Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).Partitions(m.Partitions()).
				AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
				AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).Build()
		}
	}
	list, err := encodeList(t, snapshot, manifests)
	if err != nil {
		return snapshot, err
	}
	snapshot.ManifestList = unescape(snapshot.ManifestList)
	return snapshot, icebergio.LocalFS{}.WriteFile(snapshot.ManifestList, list)
}
