package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

const (
	// Parts double after each thousand, so that S3's 10,000 hold its largest object.
	firstPartSize, partsOfOneSize = 16 << 20, 1000
	// copyPartSize is where copying goes by parts, well below S3's limit of 5 GB for one request.
	copyPartSize = 1 << 30
)

// multipart is an upload in parts, which begins with the first.
type multipart struct {
	object
	id    *string
	parts []types.CompletedPart
}

// add has send put the part with the next number, and return its tag.
func (m *multipart) add(send func(number *int32) (*string, error)) error {
	if m.id == nil {
		out, err := call(m.object, (*s3.Client).CreateMultipartUpload, &s3.CreateMultipartUploadInput{Bucket: m.bucket, Key: m.key})
		if err != nil {
			return err
		}
		m.id = out.UploadId
	}
	number := new(int32(len(m.parts) + 1))
	tag, err := send(number)
	m.parts = append(m.parts, types.CompletedPart{PartNumber: number, ETag: tag})
	return err
}

func (m *multipart) complete() error {
	_, err := call(m.object, (*s3.Client).CompleteMultipartUpload, &s3.CompleteMultipartUploadInput{
		Bucket: m.bucket, Key: m.key, UploadId: m.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: m.parts},
	})
	if err == nil {
		m.id = nil
	}
	return err
}

// abort does nothing after complete.
func (m *multipart) abort() (err error) {
	if m.lasting = true; m.id != nil {
		_, err = call(m.object, (*s3.Client).AbortMultipartUpload, &s3.AbortMultipartUploadInput{Bucket: m.bucket, Key: m.key, UploadId: m.id})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// abortUploads aborts those whose key has the prefix or, if that is no folder's, is it.
func (o object) abortUploads(prefix *string) error {
	for in := (&s3.ListMultipartUploadsInput{Bucket: o.bucket, Prefix: prefix}); ; {
		page, err := call(o, (*s3.Client).ListMultipartUploads, in)
		for i := 0; err == nil && i < len(page.Uploads); i++ {
			if key := page.Uploads[i].Key; strings.HasSuffix(*prefix, "/") || *key == *prefix {
				err = (&multipart{object: o.below(key), id: page.Uploads[i].UploadId}).abort()
			}
		}
		if err != nil || !aws.ToBool(page.IsTruncated) {
			return err
		}
		in.KeyMarker, in.UploadIdMarker = page.NextKeyMarker, page.NextUploadIdMarker
	}
}

// writer holds one part in a scratch file, which keeps it out of the memory budget. The object appears at Sync.
type writer struct {
	multipart
	part storage.Scratch
	size int64
}

// Create implements storage.FS.
func (s Store) Create(name string) (storage.Writer, error) {
	part, err := s.CreateScratch(s.scope.scratch)
	if err != nil {
		return nil, err
	}
	return &writer{multipart: multipart{object: s.object(name)}, part: part}, nil
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.part.WriteAt(p, w.size)
	if w.size += int64(n); err == nil && w.size >= firstPartSize<<(len(w.parts)/partsOfOneSize) {
		err = w.sendPart()
	}
	return n, err
}

func (w *writer) sendPart() error {
	body := io.NewSectionReader(w.part, 0, w.size)
	w.size = 0
	return w.add(func(number *int32) (*string, error) {
		// An upload that began with no checksum algorithm takes none in its parts.
		out, err := call(w.object, func(c *s3.Client, ctx context.Context, in *s3.UploadPartInput, _ ...func(*s3.Options)) (*s3.UploadPartOutput, error) {
			return c.UploadPart(ctx, in, func(o *s3.Options) { o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired })
		}, &s3.UploadPartInput{Bucket: w.bucket, Key: w.key, UploadId: w.id, PartNumber: number, Body: body})
		return lo.FromPtr(out).ETag, err
	})
}

func (w *writer) Sync() (err error) {
	if w.id == nil {
		_, err = call(w.object, (*s3.Client).PutObject, &s3.PutObjectInput{Bucket: w.bucket, Key: w.key, Body: io.NewSectionReader(w.part, 0, w.size)})
		return err
	} else if w.size > 0 {
		err = w.sendPart()
	}
	if err != nil {
		return err
	}
	return w.complete()
}

func (w *writer) Close() error { return errors.Join(w.abort(), w.part.Close()) }

// Copy implements storage.ObjectStore. The bytes stay in the store.
func (s Store) Copy(from, to string) error {
	source, target := s.object(from), &multipart{object: s.object(to)}
	found, err := source.head()
	if err = cmp.Or(err, s.leases.check(target.object)); err != nil {
		return err
	}
	origin := new(strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(*source.bucket + "/" + *source.key)))
	if found.size <= copyPartSize {
		_, err := call(target.object, (*s3.Client).CopyObject, &s3.CopyObjectInput{Bucket: target.bucket, Key: target.key, CopySource: origin})
		return err
	}
	err = target.abortUploads(target.key) // An interrupted copy leaves one.
	for start := int64(0); start < found.size && err == nil; start += copyPartSize {
		err = target.add(func(number *int32) (*string, error) {
			out, err := call(target.object, (*s3.Client).UploadPartCopy, &s3.UploadPartCopyInput{
				Bucket: target.bucket, Key: target.key, UploadId: target.id, PartNumber: number,
				CopySource: origin, CopySourceRange: new(fmt.Sprintf("bytes=%d-%d", start, min(found.size, start+copyPartSize)-1)),
			})
			return lo.FromPtr(lo.FromPtr(out).CopyPartResult).ETag, err
		})
	}
	if err = cmp.Or(err, s.leases.check(target.object)); err == nil {
		err = target.complete()
	}
	return errors.Join(err, target.abort())
}
