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
)

// Open returns the catalog of this name in a file, and makes both if need be. New tables go below
// warehouse, a folder or s3://bucket/path. Processes may share it. It keeps no file open between uses.
func Open(name, file, warehouse string) (*sqlcatalog.Catalog, error) {
	file, err := filepath.Abs(file)
	if err == nil && !strings.Contains(warehouse, "://") {
		warehouse, err = filepath.Abs(warehouse)
		warehouse = fileURL(warehouse).String()
	}
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o777)); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", fileURL(file).String()+"?_pragma=busy_timeout(30000)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0)
	return sqlcatalog.NewCatalog(name, db, sqlcatalog.SQLite, iceberg.Properties{"warehouse": warehouse, "init_catalog_tables": "true"})
}

func fileURL(path string) *url.URL {
	return &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
}
