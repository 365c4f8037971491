package s3

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/mr2/mr2/internal/storage"
)

const (
	// Each request for the next bytes asks for four times as many, so a scan makes few and a probe wastes little.
	firstRange, longestRange = 256 << 10, 64 << 20
	// maxStreams is how many places are read in turns without a new request, as Parquet's columns are.
	maxStreams = 16
)

// reader reads one version of an object, in ranges. It serves one goroutine.
type reader struct {
	object
	info    info
	offset  int64
	streams []*stream // the latest last
}

// stream is the body of a range, which has been read up to at.
type stream struct {
	io.ReadCloser
	cancel        context.CancelFunc
	at, end, size int64
}

func (s *stream) close() {
	_ = s.Close() // It was only read.
	s.cancel()
}

// Open implements storage.FS.
func (s Store) Open(name string) (storage.Reader, error) {
	r, err := s.object(name).open()
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (o object) open() (*reader, error) {
	found, err := o.head()
	return &reader{object: o, info: found}, err
}

func (r *reader) Stat() (fs.FileInfo, error) { return r.info, nil }

func (r *reader) Close() error {
	for _, s := range r.streams {
		s.close()
	}
	r.streams = nil
	return nil
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadAt(p, r.offset)
	r.offset += int64(n)
	return n, err
}

// take returns a stream with bytes from offset on, which the caller puts back or closes.
func (r *reader) take(offset, wanted int64) (*stream, error) {
	size := max(firstRange, wanted)
	if i := slices.IndexFunc(r.streams, func(s *stream) bool { return s.at == offset }); i >= 0 {
		s := r.streams[i]
		r.streams = slices.Delete(r.streams, i, i+1)
		if s.at < s.end {
			return s, nil
		}
		s.close()
		size = max(size, min(longestRange, 4*s.size))
	}
	client, _ := r.client() // It has answered the head.
	ctx, cancel := r.requestContext()
	end := min(r.info.size, offset+size)
	out, err := client.GetObject(ctx, &s3.GetObjectInput{
		Bucket:  r.bucket,
		Key:     r.key,
		IfMatch: r.info.tag,
		Range:   new(fmt.Sprintf("bytes=%d-%d", offset, end-1)),
	})
	if err != nil {
		cancel()
		return nil, r.failure(err)
	}
	return &stream{out.Body, cancel, offset, end, size}, nil
}

// ReadAt asks again for the rest of a body that breaks off, which the client's retries do not cover.
func (r *reader) ReadAt(p []byte, offset int64) (n int, _ error) {
	for broken := 0; n < len(p); {
		at := offset + int64(n)
		if at >= r.info.size {
			return n, io.EOF
		}
		s, err := r.take(at, int64(len(p)-n))
		if err != nil {
			return n, err
		}
		read, err := io.ReadFull(s, p[n:min(int64(len(p)), s.end-offset)])
		n, s.at = n+read, at+int64(read)
		if err != nil {
			s.close()
			if broken == attempts {
				return n, r.failure(fmt.Errorf("the download keeps breaking off: %v",
					err)) //nolint:errorlint // It must not pass for the end.
			}
			broken++
		} else if r.streams = append(r.streams, s); len(r.streams) > maxStreams {
			r.streams[0].close()
			r.streams = r.streams[1:]
		}
	}
	return n, nil
}
