package ocf

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/schema"
)

// node is a type of a file's schema.
type node struct {
	kind, logical          string
	size, precision, scale int
	symbols                []string
	fields                 []field
	// elem is that of an array or a map, and branches are a union's.
	elem     *node
	branches []*node
	// weight counts the types within it, which a named one repeats at each use.
	weight int
}

type field struct {
	name string
	*node
}

// maxWeight bounds the work of compiling a schema.
const maxWeight = 1 << 18

// names has the named types so far. One that is still open is nil.
type names map[string]*node

func parseSchema(schemaJSON []byte) (*node, error) {
	var tree any
	if err := json.Unmarshal(schemaJSON, &tree); err != nil {
		return nil, damaged(fmt.Errorf("its schema: %w", err))
	}
	root, err := names{}.parse(tree, "", 0)
	if err != nil {
		return nil, fmt.Errorf("in its schema: %w", err)
	}
	return root, nil
}

func (known names) parse(tree any, namespace string, depth int) (n *node, err error) {
	if depth > 2*schema.MaxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	switch tree := tree.(type) {
	case string:
		return known.named(tree, namespace)
	case []any:
		n = &node{kind: "union"}
		for _, branch := range tree {
			inner, err := known.parse(branch, namespace, depth+1)
			if err != nil {
				return nil, err
			}
			n.branches, n.weight = append(n.branches, inner), n.weight+1+inner.weight
		}
	case map[string]any:
		if n, err = known.parseObject(tree, namespace, depth); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("%v is no type", tree)
	}
	if n.weight > maxWeight {
		return nil, fmt.Errorf("it has more than the limit of %d types", maxWeight)
	}
	return n, nil
}

func isPrimitive(name string) bool {
	return slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name)
}

func (known names) named(name, namespace string) (*node, error) {
	if isPrimitive(name) {
		return &node{kind: name}, nil
	}
	for _, full := range []string{namespace + "." + name, name, "." + name} {
		if n, ok := known[full]; ok && n == nil {
			return nil, fmt.Errorf("the type %q contains itself, which no row can", name)
		} else if ok {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the type %q is unknown", name)
}

func member[T any](object map[string]any, name string) T {
	value, _ := object[name].(T)
	return value
}

func (known names) parseObject(tree map[string]any, namespace string, depth int) (_ *node, err error) {
	number := func(name string) int { return int(max(0, min(member[float64](tree, name), math.MaxInt32))) }
	n := &node{kind: member[string](tree, "type"), logical: member[string](tree, "logicalType")}
	n.size, n.precision, n.scale = number("size"), number("precision"), number("scale")
	switch n.kind {
	case "array", "map":
		if n.elem, err = known.parse(tree[lo.Ternary(n.kind == "map", "values", "items")], namespace, depth+1); err != nil {
			return nil, err
		}
		n.weight = 1 + n.elem.weight
		return n, nil
	case "record", "error", "enum", "fixed":
		return n, known.define(n, tree, namespace, depth)
	}
	if isPrimitive(n.kind) {
		return n, nil
	}
	return known.parse(tree["type"], namespace, depth+1)
}

func (known names) define(n *node, tree map[string]any, namespace string, depth int) error {
	name := member[string](tree, "name")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	} else if own, ok := tree["namespace"].(string); ok {
		namespace = own
	}
	if n.kind == "error" {
		n.kind = "record"
	}
	known[namespace+"."+name] = nil
	n.symbols = lo.Map(member[[]any](tree, "symbols"), func(symbol any, _ int) string { return fmt.Sprint(symbol) })
	for _, f := range member[[]any](tree, "fields") {
		object, _ := f.(map[string]any) // Anything else has no type, and is refused for that.
		inner, err := known.parse(object["type"], namespace, depth+1)
		if err != nil {
			return err
		}
		n.fields, n.weight = append(n.fields, field{member[string](object, "name"), inner}), n.weight+1+inner.weight
	}
	known[namespace+"."+name] = n
	return nil
}

// columns returns a row's fields. A value that is no record is one.
func (n *node) columns() []field {
	if n.kind == "record" {
		return n.fields
	}
	return []field{{"value", n}}
}

// meaning is the class of a logical type. One that does not suit its kind has none, as the specification asks.
type meaning int

const (
	isPlain meaning = iota
	isDate
	isClock
	isInstant
	isLocalTime
	isDecimal
	isUUID
)

func (n *node) meaning() (meaning, time.Duration) {
	units := map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}
	dash := strings.LastIndexByte(n.logical, '-')
	class, unit := n.logical[:max(0, dash)], units[n.logical[dash+1:]]
	isInteger := n.kind == "int" || n.kind == "long"
	switch {
	case isInteger && n.logical == "date":
		return isDate, 0
	case isInteger && unit != 0:
		return map[string]meaning{"time": isClock, "timestamp": isInstant, "local-timestamp": isLocalTime}[class], unit
	case n.logical == "decimal" && (n.kind == "bytes" || n.kind == "fixed") && n.precision > 0 && n.scale <= n.precision:
		return isDecimal, 0
	case n.logical == "uuid" && (n.kind == "string" || n.kind == "fixed" && n.size == 16):
		return isUUID, 0
	}
	return isPlain, 0
}
