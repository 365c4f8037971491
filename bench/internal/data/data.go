// Package data generates the benchmark's inputs. The same arguments give the same bytes.
package data

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Shape is a way in which the input of sort or aggregate departs from the plain case.
type Shape string

// The shapes.
const (
	Plain      Shape = "plain"
	Prefixed   Shape = "prefix"   // keys share their first 40 bytes
	Sorted     Shape = "sorted"   // keys ascend
	Reversed   Shape = "reversed" // keys descend
	HotKey     Shape = "hot"      // one key is in 90% of the rows
	LongValues Shape = "long"     // values have 100 KB; sort only
)

// Shapes lists them all.
func Shapes() []Shape { return []Shape{Plain, Prefixed, Sorted, Reversed, HotKey, LongValues} }

// Spec chooses an input.
type Spec struct {
	Workload string
	Scale    float64
	Shape    Shape
	Seed     uint64
}

// Generate writes the workload's input files into dir.
func Generate(dir string, spec Spec) error {
	shaped := spec.Workload == "sort" || spec.Workload == "aggregate" && spec.Shape != LongValues
	if !slices.Contains(Shapes(), spec.Shape) || spec.Shape != Plain && !shaped {
		return fmt.Errorf("the workload %s has no shape %q", spec.Workload, spec.Shape)
	}
	if !(spec.Scale > 0) {
		return fmt.Errorf("the scale is %v, and must be positive", spec.Scale)
	}
	g := &generator{Spec: spec, Rand: rand.New(rand.NewPCG(spec.Seed, 2)), dir: dir}
	generate, ok := map[string]func() error{
		"wordcount": g.wordcount, "aggregate": g.aggregate, "sessions": g.sessions, "sort": g.sort, "join": g.join, "split": g.split,
		"pricing": g.pricing, "shipping": g.shipping, "stations": g.stations, "convert": g.convert, "events": g.events, "upsert": g.upsert,
	}[spec.Workload]
	if !ok {
		return fmt.Errorf("there is no workload %q", spec.Workload)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return generate()
}

type generator struct {
	Spec
	*rand.Rand
	dir string
}

func (g *generator) scaled(n int) int { return max(1, int(float64(n)*g.Scale)) }

func (g *generator) write(name string, rows int, appendRow func(line []byte, i int) []byte) error {
	file, err := os.Create(filepath.Join(g.dir, name))
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for i := 0; i < rows && err == nil; i++ {
		_, err = out.Write(append(appendRow(out.AvailableBuffer(), i), '\n'))
	}
	return errors.Join(err, out.Flush(), file.Sync(), file.Close())
}

func (g *generator) letters(line []byte, n int) []byte {
	var bits uint64
	for i := range n {
		if i%12 == 0 {
			bits = g.Uint64()
		}
		line, bits = append(line, 'a'+byte(bits%26)), bits/26
	}
	return line
}

func padded(line []byte, v, width int) []byte {
	line = append(line, "0000000000000000"[:width]...)
	for i := len(line) - 1; v > 0; i, v = i-1, v/10 {
		line[i] = '0' + byte(v%10)
	}
	return line
}

func field(line []byte, v int) []byte { return strconv.AppendInt(append(line, '\t'), int64(v), 10) }

// key picks row i's key out of n, and starts its line.
func (g *generator) key(line []byte, i, rows, n int) ([]byte, int) {
	switch g.Shape {
	case Prefixed:
		line = append(line, "https://example.com/accounts/eu-west-1/x"...)
	case Sorted:
		return line, int(float64(i) / float64(rows) * float64(n))
	case Reversed:
		return line, int(float64(rows-1-i) / float64(rows) * float64(n))
	case HotKey:
		if g.IntN(10) > 0 {
			return line, n / 2
		}
	}
	return line, g.IntN(n)
}

func (g *generator) wordcount() error {
	words := make([]string, 1_000_000)
	for i := range words {
		words[i] = string(g.letters(nil, 2+i*7%10)) // Lengths take turns, so the size does not hang on the seed.
	}
	zipf := rand.NewZipf(g.Rand, 1.1, 1, uint64(len(words)-1))
	return g.write("wordcount.txt", g.scaled(3_000_000), func(line []byte, _ int) []byte {
		for range 12 {
			line = append(append(line, words[zipf.Uint64()]...), ' ')
		}
		return line[:len(line)-1]
	})
}

func (g *generator) aggregate() error {
	rows := g.scaled(20_000_000)
	return g.write("aggregate.tsv", rows, func(line []byte, i int) []byte {
		line, id := g.key(line, i, rows, g.scaled(5_000_000))
		return field(padded(append(line, "acct-"...), id, 10), g.IntN(200_000)-100_000)
	})
}

func (g *generator) sessions() error {
	const start, step = 1_700_000_000_000, 2_654_435_761 // A prime step visits every time once, in a scattered order.
	rows := g.scaled(10_000_000)
	spacing := max(1, 86_400_000/rows)
	return g.write("sessions.tsv", rows, func(line []byte, i int) []byte {
		line = field(padded(append(line, "user-"...), g.IntN(g.scaled(500_000)), 8), start+i*step%rows*spacing)
		return strconv.AppendInt(append(line, "\t/page/"...), int64(g.IntN(1000)), 10)
	})
}

func (g *generator) sort() error {
	const keyLetters = 12 // The letters that a key's number gives: 26^12 fits an int.
	const keys = 26 * 26 * 26 * 26 * 26 * 26 * 26 * 26 * 26 * 26 * 26 * 26
	rows, valueSize := g.scaled(10_000_000), 84
	if g.Shape == LongValues {
		rows, valueSize = g.scaled(10_000), 100_000
	}
	return g.write("sort.tsv", rows, func(line []byte, i int) []byte {
		line, key := g.key(line, i, rows, keys)
		line = append(line, "aaaaaaaaaaaa"...)
		line = append(line, 'a'+byte(key%23), 'a'+byte(key%19))
		for at := len(line) - 3; at >= len(line)-2-keyLetters; at, key = at-1, key/26 {
			line[at] = 'a' + byte(key%26)
		}
		return g.letters(append(line, '\t'), valueSize)
	})
}

func (g *generator) join() error {
	customers := g.scaled(1_500_000)
	ids := g.Perm(customers)
	err := g.write("customers.tsv", customers, func(line []byte, i int) []byte {
		return g.letters(append(strconv.AppendInt(line, int64(ids[i]), 10), '\t'), 12)
	})
	return errors.Join(err, g.write("orders.tsv", g.scaled(10_000_000), func(line []byte, i int) []byte {
		return field(field(strconv.AppendInt(line, int64(i), 10), g.IntN(customers*100/94)), g.IntN(100_000))
	}))
}

func (g *generator) split() error {
	return g.write("split.tsv", g.scaled(10_000_000), func(line []byte, i int) []byte {
		return g.letters(append(field(padded(append(line, "shop"...), g.IntN(2000), 4), i), '\t'), 20)
	})
}
