package sqlitecatalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

func isLocal(location string) bool { return strings.HasPrefix(location, "file:///") }

// TableLocation returns where a new table of this name goes: below its namespace's location, or else in the warehouse.
func (c *Catalog) TableLocation(ctx context.Context, id table.Identifier) (string, error) {
	if err := catalog.ValidateTableIdentifier(id); err != nil {
		return "", err
	}
	namespace := catalog.NamespaceFromIdent(id)
	properties, err := c.LoadNamespaceProperties(ctx, namespace)
	if err != nil && !errors.Is(err, catalog.ErrNoSuchNamespace) {
		return "", err
	}
	escape := strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23", "/", "%252F").Replace
	dir := cmp.Or(properties["location"], strings.TrimRight(c.warehouse, "/")+"/"+escape(strings.Join(namespace, "."))+".db")
	return strings.TrimRight(dir, "/") + "/" + escape(catalog.TableNameFromIdent(id)), nil
}

// LoadTable implements catalog.Catalog.
func (c *Catalog) LoadTable(ctx context.Context, id table.Identifier) (*table.Table, error) {
	t, err := c.Catalog.LoadTable(ctx, id)
	if err != nil {
		return nil, err
	}
	return table.New(id, t.Metadata(), t.MetadataLocation(), t.FS, c), nil
}

// CreateTable implements catalog.Catalog.
func (c *Catalog) CreateTable(
	ctx context.Context, id table.Identifier, columns *iceberg.Schema, options ...catalog.CreateTableOpt,
) (*table.Table, error) {
	var config catalog.CreateTableCfg
	for _, option := range options {
		option(&config)
	}
	location, err := c.TableLocation(ctx, id)
	if err != nil {
		return nil, err
	}
	location = cmp.Or(strings.TrimRight(config.Location, "/"), location)
	if !isLocal(location) {
		return c.Catalog.CreateTable(ctx, id, columns, append(options, catalog.WithLocation(location))...)
	}
	if _, err := c.LoadNamespaceProperties(ctx, catalog.NamespaceFromIdent(id)); err != nil {
		return nil, err
	}
	metadata, err := table.NewMetadata(columns, config.PartitionSpec, config.SortOrder, location, config.Properties)
	if err != nil {
		return nil, err
	}
	_, err = c.publish(ctx, metadata, 0, catalog.ErrTableAlreadyExists,
		`INSERT OR IGNORE INTO iceberg_tables (metadata_location, catalog_name, table_namespace, table_name, iceberg_type)
		VALUES (?, ?, ?, ?, 'TABLE')`, c.Name(), strings.Join(catalog.NamespaceFromIdent(id), "."), catalog.TableNameFromIdent(id))
	if err != nil {
		return nil, err
	}
	return c.LoadTable(ctx, id)
}

// CommitTable implements catalog.Catalog.
func (c *Catalog) CommitTable(
	ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update,
) (table.Metadata, string, error) {
	current, err := c.LoadTable(ctx, id)
	if errors.Is(err, catalog.ErrNoSuchTable) || err == nil && !isLocal(current.Location()) {
		return c.Catalog.CommitTable(ctx, id, requirements, updates)
	} else if err != nil {
		return nil, "", err
	}
	for _, requirement := range requirements {
		if err := requirement.Validate(current.Metadata()); err != nil {
			return nil, "", err
		}
	}
	before := current.MetadataLocation()
	metadata, err := table.UpdateTableMetadata(current.Metadata(), updates, before)
	if err != nil || metadata.Equals(current.Metadata()) {
		return metadata, before, err
	}
	var version int
	_, _ = fmt.Sscanf(path.Base(before), "%d-", &version) // Only people go by the number.
	location, err := c.publish(ctx, metadata, version+1, table.ErrCommitFailed,
		`UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = metadata_location
		WHERE catalog_name = ? AND table_name = ? AND metadata_location = ?`, c.Name(), catalog.TableNameFromIdent(id), before)
	return metadata, location, err
}

// publish stores a file of metadata, and then runs a statement that takes its location before args.
// If that changes no row, another writer has come first: the file is removed, and the error is lost.
func (c *Catalog) publish(
	ctx context.Context, metadata table.Metadata, version int, lost error, statement string, args ...any,
) (location string, _ error) {
	dir := metadata.Properties().Get(table.WriteMetadataPathKey, strings.TrimRight(metadata.Location(), "/")+"/metadata")
	location = fmt.Sprintf("%s/%05d-%s.metadata.json", strings.TrimRight(dir, "/"), version, uuid.New())
	if err := c.store(location, metadata, version == 0); err != nil {
		return "", err
	}
	result, err := c.db.ExecContext(ctx, statement, append([]any{location}, args...)...)
	if err != nil {
		return "", err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		return "", errors.Join(lost, icebergio.LocalFS{}.Remove(location))
	}
	return location, err
}

// store writes and syncs a file and its folder. For a new table it also syncs the folders of the table, its namespace and the warehouse.
func (c *Catalog) store(location string, metadata table.Metadata, isNew bool) error {
	parsed, err := url.Parse(location)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	if err := (icebergio.LocalFS{}).WriteFile(location, encoded); err != nil {
		return err
	}
	name, levels := parsed.Path, 2
	if filepath.VolumeName(strings.TrimPrefix(name, "/")) != "" {
		name = name[1:]
	}
	if isNew {
		levels += 3
	}
	for range levels {
		if err := c.files.SyncDir(name); err != nil {
			return err
		}
		name = filepath.Dir(name)
	}
	return nil
}
