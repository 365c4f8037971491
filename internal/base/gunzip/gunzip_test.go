package gunzip_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/gunzip"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// textOf has runs, repeats near and far, and bytes of very unequal frequency, which get the longest codes.
func textOf(random *rand.Rand, size int) (text []byte) {
	for len(text) < size {
		distance, n := 1+random.IntN(1<<random.IntN(16)), 1+random.IntN(1<<random.IntN(10))
		for isRepeat := distance <= len(text) && random.IntN(2) == 0; n > 0; n-- {
			if isRepeat {
				text = append(text, text[len(text)-distance])
			} else {
				text = append(text, byte(random.ExpFloat64()*8))
			}
		}
	}
	return text[:size]
}

// fileOf has a few members, each with blocks of several kinds.
func fileOf(random *rand.Rand, maxSize int) (file, text []byte) {
	var packed bytes.Buffer
	for range 1 + random.IntN(3) {
		w := lo.Must(gzip.NewWriterLevel(&packed, random.IntN(12)-2))
		w.Name = "part"
		for range random.IntN(4) {
			more := textOf(random, random.IntN(maxSize)>>random.IntN(12))
			lo.Must(w.Write(more))
			lo.Must0(w.Flush())
			text = append(text, more...)
		}
		lo.Must0(w.Close())
	}
	return packed.Bytes(), text
}

func bothTwins() []*gunzip.Reader { return []*gunzip.Reader{new(gunzip.Reader), gunzip.NewPortable()} }

func read(r *gunzip.Reader, file io.Reader) ([]byte, error) {
	if err := r.Reset(file); err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestWhatWasPackedComesBackHoweverItArrives(t *testing.T) {
	readers, random := bothTwins(), rand.New(rand.NewPCG(1, 0))
	for i := range 150 {
		file, text := fileOf(random, 600_000)
		wrap := []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader, iotest.DataErrReader}[i%3]
		for _, r := range readers {
			if got, err := read(r, wrap(bytes.NewReader(file))); err != nil || !bytes.Equal(got, text) {
				t.Fatalf("file %d: %d of %d bytes, and the error %v", i, len(got), len(text), err)
			}
		}
	}
}

func agreesWithTheLibrary(t *testing.T, r *gunzip.Reader, file []byte) {
	var want []byte
	theirs, wantErr := gzip.NewReader(bytes.NewReader(file))
	if wantErr == nil {
		want, wantErr = io.ReadAll(theirs)
	}
	got, err := read(r, bytes.NewReader(file))
	if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("%x gives %d bytes and %v, not %d and %v", file, len(got), err, len(want), wantErr)
	}
}

func TestDamageIsRefusedWhereTheLibraryRefusesIt(t *testing.T) {
	for _, r := range bothTwins() {
		refusesDamage(t, r)
	}
}

func refusesDamage(t *testing.T, r *gunzip.Reader) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 40 {
		file, text := fileOf(random, 2000)
		for i := range file {
			agreesWithTheLibrary(t, r, file[:i])
			got, _ := read(r, bytes.NewReader(file[:i]))
			Equal(t, bytes.HasPrefix(text, got), true)
			damaged := bytes.Clone(file)
			damaged[i] ^= 1 << random.IntN(8)
			agreesWithTheLibrary(t, r, damaged)
		}
		agreesWithTheLibrary(t, r, append(file, "more"...))
	}
}

func TestAFaultOfTheFileIsPassedOn(t *testing.T) {
	file, _ := fileOf(rand.New(rand.NewPCG(3, 0)), 2000)
	fault := errors.New("the disk has failed")
	for i := range len(file) + 1 {
		_, err := read(new(gunzip.Reader), io.MultiReader(bytes.NewReader(file[:i]), iotest.ErrReader(fault)))
		Equal(t, errors.Is(err, fault), true)
	}
}

func FuzzGunzip(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(lo.T2(fileOf(rand.New(rand.NewPCG(seed, 0)), 2000)).A)
	}
	r := new(gunzip.Reader)
	f.Fuzz(func(t *testing.T, file []byte) { agreesWithTheLibrary(t, r, file) })
}
