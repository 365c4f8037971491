// Package sqlitecatalog is an Iceberg catalog in one SQLite file, as PyIceberg's SqlCatalog has it. It needs no server and no C compiler.
package sqlitecatalog

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	_ "modernc.org/sqlite" // It registers the driver.

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
)

// Catalog is the SQL catalog of apache/iceberg-go. It writes the metadata of a table on this machine by itself: synced before the
// catalog names it, and with paths as other engines read them.
type Catalog struct {
	*sqlcatalog.Catalog
	db        *sql.DB
	warehouse string
	files     storage.FS
}

// Open returns the catalog of this name in a file, and makes both if need be. New tables go below
// warehouse, a folder or s3://bucket/path. Processes may share it. It keeps no file open between uses.
func Open(name, file, warehouse string) (*Catalog, error) {
	file, err := filepath.Abs(file)
	if err == nil && !strings.Contains(warehouse, "://") {
		warehouse, err = filepath.Abs(warehouse)
		warehouse = locationOf(warehouse)
	}
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o777)); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", fileURL(file).String()+"?_pragma=busy_timeout(30000)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0)
	// The library prints a warning unless it may give an older catalog the column that tells tables from views. PyIceberg ignores that.
	properties := iceberg.Properties{"warehouse": warehouse, sqlcatalog.SchemaVersionKey: sqlcatalog.SchemaVersionV1}
	inner, err := sqlcatalog.NewCatalog(name, db, sqlcatalog.SQLite, properties)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Catalog{Catalog: inner, db: db, warehouse: warehouse, files: local.FS{}}, nil
}

// locationOf leaves a path as it is, as other engines expect, unless the library would then misread it as a URL.
func locationOf(path string) string {
	if strings.ContainsAny(path, "%?#") {
		return fileURL(path).String()
	}
	return "file://" + fileURL(path).Path
}

func fileURL(path string) *url.URL {
	return &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
}
