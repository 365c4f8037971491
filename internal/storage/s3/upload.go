package s3

import (
	"cmp"
	"crypto/rand"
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
	storage.Upload
}

// markName is the user metadata that holds Upload.Mark.
const markName = "mr2-upload"

func (m *multipart) begin() error {
	m.Mark = rand.Text()
	out, err := call(m.object, (*s3.Client).CreateMultipartUpload, &s3.CreateMultipartUploadInput{
		Bucket:   m.bucket,
		Key:      m.key,
		Metadata: map[string]string{markName: m.Mark},
	})
	if err == nil {
		m.ID = aws.ToString(out.UploadId)
	}
	return err
}

// add has send put the part with the next number, and return its tag.
func (m *multipart) add(send func(number *int32) (*string, error)) error {
	if m.ID == "" {
		if err := m.begin(); err != nil {
			return err
		}
	}
	tag, err := send(new(int32(len(m.Parts) + 1)))
	m.Parts = append(m.Parts, aws.ToString(tag))
	return err
}

// complete looks at the object afterwards. A repeated request may find no upload, and Amazon
// may answer yes although a write that began later stays in place.
func (m *multipart) complete() error {
	parts := lo.Map(m.Parts, func(tag string, i int) types.CompletedPart {
		return types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: &tag}
	})
	_, err := call(m.object, (*s3.Client).CompleteMultipartUpload, &s3.CompleteMultipartUploadInput{
		Bucket: m.bucket, Key: m.key, UploadId: &m.ID, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	found, err := m.headers()
	if errors.Is(err, fs.ErrNotExist) || err == nil && found.Metadata[markName] != m.Mark {
		return m.failure(errors.New("its upload was aborted or overtaken, so delete the output and write it again"))
	} else if err == nil {
		m.ID = ""
	}
	return err
}

// abort does nothing after complete.
func (m *multipart) abort() (err error) {
	m.lasting = true
	if m.ID != "" {
		_, err = call(m.object, (*s3.Client).AbortMultipartUpload, &s3.AbortMultipartUploadInput{
			Bucket:   m.bucket,
			Key:      m.key,
			UploadId: &m.ID,
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Complete implements storage.ObjectStore.
func (s Store) Complete(name string, upload storage.Upload) error {
	m := &multipart{s.object(name), upload}
	if err := s.leases.check(m.object); err != nil {
		return err
	}
	return m.complete()
}

// Abort implements storage.ObjectStore.
func (s Store) Abort(name string, upload storage.Upload) error {
	return (&multipart{s.object(name), upload}).abort()
}

// abortUploads aborts those whose key has the prefix or, if that is no folder's, is it.
func (o object) abortUploads(prefix *string) error {
	for in := (&s3.ListMultipartUploadsInput{Bucket: o.bucket, Prefix: prefix}); ; {
		page, err := call(o, (*s3.Client).ListMultipartUploads, in)
		if errors.Is(err, fs.ErrPermission) { // That right is to a whole bucket, and manifests know their own uploads.
			return nil
		}
		for i := 0; err == nil && i < len(page.Uploads); i++ {
			if key := page.Uploads[i].Key; strings.HasSuffix(*prefix, "/") || *key == *prefix {
				err = (&multipart{object: o.below(key), Upload: storage.Upload{ID: aws.ToString(page.Uploads[i].UploadId)}}).abort()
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
	if w.size += int64(n); err == nil && w.size >= firstPartSize<<(len(w.Parts)/partsOfOneSize) {
		err = w.sendPart()
	}
	return n, err
}

func (w *writer) sendPart() error {
	body := io.NewSectionReader(w.part, 0, w.size)
	w.size = 0
	return w.add(func(number *int32) (*string, error) {
		// An upload that began with no checksum algorithm takes none in its parts.
		out, err := call(w.object, (*s3.Client).UploadPart, &s3.UploadPartInput{
			Bucket:     w.bucket,
			Key:        w.key,
			UploadId:   &w.ID,
			PartNumber: number,
			Body:       body,
		},
			func(o *s3.Options) { o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired })
		return lo.FromPtr(out).ETag, err
	})
}

func (w *writer) Sync() (err error) {
	if w.ID == "" {
		_, err = call(w.object, (*s3.Client).PutObject, &s3.PutObjectInput{
			Bucket: w.bucket,
			Key:    w.key,
			Body:   io.NewSectionReader(w.part, 0, w.size),
		})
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

// openUpload is a writer that leaves its upload open.
type openUpload struct{ *writer }

// Begin implements storage.ObjectStore.
func (s Store) Begin(name string) (storage.UploadWriter, error) {
	part, err := s.CreateScratch(s.scope.scratch)
	if err != nil {
		return nil, err
	}
	w := &writer{multipart: multipart{object: s.object(name)}, part: part}
	if err := w.begin(); err != nil {
		return nil, errors.Join(err, part.Close())
	}
	return openUpload{w}, nil
}

func (u openUpload) Upload() storage.Upload { return u.writer.Upload }
func (u openUpload) Close() error           { return u.part.Close() }

func (u openUpload) Sync() error {
	if u.size == 0 && len(u.Parts) > 0 {
		return nil
	}
	return u.sendPart()
}

// Copy implements storage.ObjectStore. The bytes stay in the store.
func (s Store) Copy(from, to string) error {
	source, target := s.object(from), &multipart{object: s.object(to)}
	found, err := source.head()
	if err = cmp.Or(err, s.leases.check(target.object)); err != nil {
		return err
	}
	origin := new(strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(*source.bucket + "/" + *source.key)))
	if found.size <= copyPartSize {
		_, err := call(target.object, (*s3.Client).CopyObject, &s3.CopyObjectInput{
			Bucket:     target.bucket,
			Key:        target.key,
			CopySource: origin,
		})
		return err
	}
	err = target.abortUploads(target.key) // An interrupted copy leaves one.
	for start := int64(0); start < found.size && err == nil; start += copyPartSize {
		err = target.add(func(number *int32) (*string, error) {
			out, err := call(target.object, (*s3.Client).UploadPartCopy, &s3.UploadPartCopyInput{
				Bucket: target.bucket, Key: target.key, UploadId: &target.ID, PartNumber: number,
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
