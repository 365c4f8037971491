package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
)

// locator is a catalog that tells where it would put a table, so that a job can write the files before it makes the table.
type locator interface {
	TableLocation(ctx context.Context, id table.Identifier) (string, error)
}

// plan sets the table that the job writes files for: the one that its commit will leave, with any new columns.
func (w *writer) plan(ctx context.Context, mayCreate bool) (err error) {
	w.table, err = w.load(ctx)
	if errors.Is(err, catalog.ErrNoSuchTable) {
		if w.Mode == deleting || w.Mode == compacting {
			return err
		}
		if !w.Creates {
			return fmt.Errorf("%w; the option Create makes it", err)
		}
		if w.table, err = w.planCreation(ctx, mayCreate); err != nil {
			return fmt.Errorf("creating the Iceberg table %s: %w", w.Name, err)
		}
	}
	if err != nil {
		return err
	}
	if !w.isNew {
		w.lastOldColumn, w.oldSchema = w.table.Metadata().LastColumnID(), w.table.Schema().ID
	}
	w.table, err = w.addColumns(w.table.NewTransaction(), w.table)
	return err
}

func (w *writer) planCreation(ctx context.Context, mayCreate bool) (*table.Table, error) {
	columns := spec.NewSchema(0, new(typer).fields(w.given)...)
	layout, err := w.layoutOf(columns)
	if err != nil {
		return nil, err
	}
	c, ok := w.Catalog.(locator)
	if !ok && !mayCreate {
		return nil, errors.New("it was dropped while the job ran")
	}
	if !ok {
		return w.create(ctx, columns, layout)
	}
	location, err := c.TableLocation(ctx, w.identifier())
	if err != nil {
		return nil, err
	}
	metadata, err := table.NewMetadata(columns, &layout, table.UnsortedSortOrder, location, newTableProperties())
	if err != nil {
		return nil, err
	}
	w.isNew = true
	return table.New(w.identifier(), metadata, "", icebergio.LoadFSFunc(nil, location), w.Catalog), nil
}

// newTableProperties keep a commit from costing more as the table ages: few files of metadata are kept, and manifests are merged.
func newTableProperties() spec.Properties {
	return spec.Properties{
		table.MetadataDeleteAfterCommitEnabledKey: "true",
		table.MetadataPreviousVersionsMaxKey:      "5",
		table.ManifestMergeEnabledKey:             "true",
		table.ManifestMinMergeCountKey:            "16",
	}
}

// create returns the new table, or that of a job that has come first.
func (w *writer) create(ctx context.Context, columns *spec.Schema, layout spec.PartitionSpec) (*table.Table, error) {
	namespace := catalog.NamespaceFromIdent(w.identifier())
	if exists, _ := w.Catalog.CheckNamespaceExists(ctx, namespace); !exists {
		_ = w.Catalog.CreateNamespace(ctx, namespace, nil) // Making the table reports its lack.
	}
	created, err := w.Catalog.CreateTable(ctx, w.identifier(), columns,
		catalog.WithPartitionSpec(&layout), catalog.WithProperties(newTableProperties()))
	if err != nil {
		if theirs, absent := w.load(ctx); absent == nil {
			return theirs, nil
		}
		return nil, err
	}
	w.job.Defer(func() {
		if err := w.withdraw(context.WithoutCancel(ctx), created); err != nil {
			w.job.Logger.Warn("an empty table that a failed job made is left", "table", w.Name, "error", err)
		}
	})
	return created, w.makeDurable(created.MetadataLocation())
}

// withdraw drops the table that a failed job has made, unless anyone has committed to it.
// No catalog drops on a condition, so the table first gets a name that nobody else commits to.
func (w *writer) withdraw(ctx context.Context, created *table.Table) error {
	if w.mayBeListed {
		return nil
	}
	current, err := w.load(ctx)
	if err != nil || current.MetadataLocation() != created.MetadataLocation() {
		return err
	}
	aside := append(slices.Clone(catalog.NamespaceFromIdent(w.identifier())), "mr2_failed_"+strings.ReplaceAll(w.id, "-", "_"))
	current, err = w.Catalog.RenameTable(ctx, w.identifier(), aside)
	if err != nil {
		return err
	} else if current.MetadataLocation() != created.MetadataLocation() {
		_, err = w.Catalog.RenameTable(ctx, aside, w.identifier())
		return err
	}
	if err := w.Catalog.DropTable(ctx, aside); err != nil {
		return err
	}
	files, err := created.FS(ctx)
	if err != nil {
		return err
	}
	return ignoreAbsence(files.Remove(created.MetadataLocation()))
}

// addColumns stages those that only the rows have, if the user asked for that, and returns the table with them.
func (w *writer) addColumns(tx *table.Transaction, t *table.Table) (*table.Table, error) {
	update := tx.UpdateSchema(true, false)
	if !w.AddsColumns || !addMissing(update, nil, w.given, t.Schema().Fields()) {
		return t, nil
	}
	if err := update.Commit(); err != nil {
		return nil, fmt.Errorf("adding columns to the Iceberg table %s: %w", w.Name, err)
	}
	staged, err := tx.StagedTable()
	if err != nil {
		return nil, err
	}
	return staged.Table, nil
}

// checkPlan refuses a commit to a table in which the IDs in the job's files would mean something else than planned.
func (w *writer) checkPlan(current *table.Table) error {
	if !w.isNew && current.Metadata().TableUUID() != w.table.Metadata().TableUUID() {
		return fmt.Errorf("%w: the Iceberg table %s was dropped while the job ran", ledger.ErrConflict, w.Name)
	}
	evolved, err := w.addColumns(current.NewTransaction(), current)
	if err != nil {
		return err
	}
	planned, actual := w.table.Schema(), evolved.Schema()
	isSame := !w.isNew || w.layout.Equals(current.Spec()) && actual.NumFields() == planned.NumFields()
	for id := w.lastOldColumn + 1; id <= w.table.Metadata().LastColumnID(); id++ {
		ours, _ := planned.FindFieldByID(id)
		theirs, found := actual.FindFieldByID(id)
		isSame = isSame && found && ours.Equals(theirs) && lo.T2(planned.FindColumnName(id)) == lo.T2(actual.FindColumnName(id))
	}
	if !isSame {
		return fmt.Errorf("%w: another job has made or changed the columns of the Iceberg table %s while this one ran",
			ledger.ErrConflict, w.Name)
	}
	return nil
}

// addMissing adds the fields that a struct lacks, also inside its structs, and reports whether there were any.
func addMissing(update *table.UpdateSchema, path []string, given []schema.Field, fields []spec.NestedField) (added bool) {
	for _, f := range given {
		if i, err := text.NewFinder(namesOf(fields)).Find(f); err == nil && i < 0 {
			update.AddColumn(append(slices.Clip(path), cmp.Or(f.JSONName, f.Name)), new(typer).typeOf(f.Type), "", false, nil)
			added = true
		} else if inner, ok := lo.NthOrEmpty(fields, i).Type.(*spec.StructType); ok && err == nil {
			added = addMissing(update, append(slices.Clip(path), fields[i].Name), f.Type.NonNull().Fields, inner.FieldList) || added
		}
	}
	return added
}

var transformCall = regexp.MustCompile(
	`^\s*(?i:(year|month|day|hour)s?\(\s*(.+?)\s*\)|(bucket|truncate)\(\s*(\d+)\s*,\s*(.+?)\s*\))\s*$`)

func (w *writer) layoutOf(columns *spec.Schema) (spec.PartitionSpec, error) {
	var partitions []spec.PartitionOption
	for _, call := range w.PartitionBy {
		name, column, suffix := "identity", call, ""
		if match := transformCall.FindStringSubmatch(call); match != nil {
			name, column = strings.ToLower(match[1]+match[3]), match[2]+match[5]
			suffix = "_" + name
			if match[4] != "" {
				name += "[" + match[4] + "]"
			}
		}
		transform, err := spec.ParseTransform(name)
		i, matchErr := text.FieldNamed(column, w.given)
		if err = cmp.Or(err, matchErr); err == nil && (i < 0 || !transform.CanTransform(columns.Field(i).Type)) {
			err = fmt.Errorf("it fits none of the columns %q", namesOf(columns.Fields()))
		}
		if err != nil {
			return spec.PartitionSpec{}, fmt.Errorf("the partition %s: %w", call, err)
		}
		source := columns.Field(i)
		partitions = append(partitions, spec.AddPartitionFieldBySourceID(source.ID, source.Name+suffix, transform, columns, nil))
	}
	return spec.NewPartitionSpecOpts(partitions...)
}
