// Package s3 is the file system of an S3 store.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
)

// Store implements storage.ObjectStore.
type Store struct {
	clients *clients
	leases  *leases
	scope   *scope
	lasting bool
}

// New returns a store whose locks lapse this long after their holder was last heard of.
func New(lease time.Duration) Store {
	return Store{
		clients: newClients(),
		leases:  &leases{term: lease, held: map[*held]bool{}},
		scope:   newScope(context.Background(), os.TempDir()),
	}
}

// object is a place in the store.
type object struct {
	Store
	name        string
	bucket, key *string
}

func (s Store) object(name string) object {
	bucket, key := storage.SplitObject(name)
	return object{s, name, &bucket, &key}
}

// prefix is that of the objects below it.
func (o object) prefix() *string { return new(strings.TrimPrefix(*o.key+"/", "/")) }

func (o object) below(key *string) object { return o.object("s3://" + *o.bucket + "/" + *key) }

// failure keeps only an answer's code and message, so nothing that was signed reaches a log.
func (o object) failure(err error) error {
	var response *awshttp.ResponseError
	var answer smithy.APIError
	if err == nil {
		return nil
	} else if errors.As(err, &response) && errors.As(err, &answer) {
		status := response.HTTPStatusCode()
		switch {
		case answer.ErrorCode() == "NoSuchBucket":
			err = errors.New("there is no such bucket")
		case status == http.StatusNotFound:
			err = fs.ErrNotExist
		case status == http.StatusPreconditionFailed || status == http.StatusConflict:
			err = storage.ErrChanged
		case status == http.StatusForbidden:
			err = fmt.Errorf("%w: %s; check the credentials and their permissions", fs.ErrPermission, answer.ErrorCode())
		default:
			err = fmt.Errorf("%s: %s", answer.ErrorCode(), answer.ErrorMessage())
		}
	}
	return &fs.PathError{Op: "access", Path: storage.DisplayPath(o.name), Err: err}
}

// call makes one request.
func call[In, Out any](
	o object, operation func(*s3.Client, context.Context, In, ...func(*s3.Options)) (Out, error), in In, options ...func(*s3.Options),
) (out Out, _ error) {
	client, err := o.client()
	if err == nil {
		ctx, cancel := o.requestContext()
		defer cancel()
		out, err = operation(client, ctx, in, options...)
	}
	return out, o.failure(err)
}

// info implements fs.FileInfo.
type info struct {
	name     string
	size     int64
	modified time.Time
	isFolder bool
	tag      *string
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return lo.Ternary(i.isFolder, fs.ModeDir, 0) }
func (i info) ModTime() time.Time { return i.modified }
func (i info) IsDir() bool        { return i.isFolder }
func (i info) Version() string    { return strings.Trim(aws.ToString(i.tag), `"`) }
func (info) Sys() any             { return nil }

// headers asks a listing whether an object is there if the request is forbidden, which is also
// how a missing one is answered to those who may list only a part of the bucket.
func (o object) headers() (*s3.HeadObjectOutput, error) {
	out, err := call(o, (*s3.Client).HeadObject, &s3.HeadObjectInput{Bucket: o.bucket, Key: o.key})
	if errors.Is(err, fs.ErrPermission) {
		page, listErr := call(o, (*s3.Client).ListObjectsV2, &s3.ListObjectsV2Input{Bucket: o.bucket, Prefix: o.key, Delimiter: new("/")})
		if listErr == nil && !slices.ContainsFunc(page.Contents, func(file types.Object) bool { return *file.Key == *o.key }) {
			return nil, o.failure(fs.ErrNotExist)
		} else if listErr == nil { // It may have been put since.
			return call(o, (*s3.Client).HeadObject, &s3.HeadObjectInput{Bucket: o.bucket, Key: o.key})
		}
	}
	return out, err
}

func (o object) head() (info, error) {
	if *o.key == "" {
		return info{}, o.failure(fs.ErrNotExist)
	}
	out, err := o.headers()
	if err != nil {
		return info{}, err
	}
	return info{name: path.Base(*o.key), size: aws.ToInt64(out.ContentLength), modified: aws.ToTime(out.LastModified), tag: out.ETag}, nil
}

// list visits the pages of what is below it until visit returns false.
func (o object) list(delimiter *string, visit func(*s3.ListObjectsV2Output) (bool, error)) error {
	for in := (&s3.ListObjectsV2Input{Bucket: o.bucket, Prefix: o.prefix(), Delimiter: delimiter}); ; {
		page, err := call(o, (*s3.Client).ListObjectsV2, in)
		if err != nil {
			return err
		}
		if more, err := visit(page); !more || err != nil || !aws.ToBool(page.IsTruncated) {
			return err
		}
		in.ContinuationToken = page.NextContinuationToken
	}
}

// Stat implements storage.FS.
func (s Store) Stat(name string) (fs.FileInfo, error) {
	o := s.object(name)
	found, err := o.head()
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) { // Rights to all below a name are none to the name itself.
		return found, err
	}
	err = o.failure(fs.ErrNotExist)
	listErr := o.list(new("/"), func(page *s3.ListObjectsV2Output) (bool, error) {
		if len(page.Contents)+len(page.CommonPrefixes) > 0 || *o.key == "" {
			found, err = info{name: path.Base(*o.key), isFolder: true}, nil
		}
		return err != nil, nil
	})
	return found, cmp.Or(listErr, err)
}

// ReadDir implements storage.FS.
func (s Store) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	o := s.object(name)
	add := func(key *string, i info) error {
		i.name = strings.TrimSuffix((*key)[len(*o.prefix()):], "/")
		if *key == *o.prefix() { // Some tools mark a folder with an empty object.
			return nil
		} else if i.name == "" || i.name == "." || i.name == ".." {
			return o.failure(fmt.Errorf("the key %q is no path", *key))
		}
		entries = append(entries, fs.FileInfoToDirEntry(i))
		return nil
	}
	err := o.list(new("/"), func(page *s3.ListObjectsV2Output) (_ bool, err error) {
		for _, folder := range page.CommonPrefixes {
			err = cmp.Or(err, add(folder.Prefix, info{isFolder: true}))
		}
		for _, file := range page.Contents {
			err = cmp.Or(err, add(file.Key, info{size: aws.ToInt64(file.Size), modified: aws.ToTime(file.LastModified), tag: file.ETag}))
		}
		return true, err
	})
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Remove implements storage.FS. A folder goes with its last object.
func (s Store) Remove(name string) error {
	o := s.object(name)
	_, err := o.head()
	if err = cmp.Or(err, s.leases.check(o)); err == nil {
		_, err = call(o, (*s3.Client).DeleteObject, &s3.DeleteObjectInput{Bucket: o.bucket, Key: o.key})
	}
	return err
}

// RemoveAll implements storage.FS, for a folder. It also aborts the uploads that were abandoned below it.
func (s Store) RemoveAll(name string) error {
	o := s.object(name)
	if err := o.abortUploads(o.prefix()); err != nil {
		return err
	}
	// Some stores keep a folder after its last object, and some tools mark one with an object.
	folders := map[string]bool{*o.prefix(): true}
	err := o.list(nil, func(page *s3.ListObjectsV2Output) (bool, error) {
		return true, o.deleteAll(lo.Map(page.Contents, func(file types.Object, _ int) string {
			for folder := path.Dir(*file.Key); len(folder) > len(*o.key); folder = path.Dir(folder) {
				folders[folder+"/"] = true
			}
			return *file.Key
		}))
	})
	innermostFirst := slices.Sorted(maps.Keys(folders))
	slices.Reverse(innermostFirst)
	return cmp.Or(err, o.deleteAll(innermostFirst))
}

func (o object) deleteAll(keys []string) error {
	const mostAtOnce = 1000
	for some := range slices.Chunk(keys, mostAtOnce) {
		objects := lo.Map(some, func(key string, _ int) types.ObjectIdentifier { return types.ObjectIdentifier{Key: &key} })
		out, err := call(o, (*s3.Client).DeleteObjects, &s3.DeleteObjectsInput{
			Bucket: o.bucket,
			Delete: &types.Delete{Objects: objects, Quiet: new(true)},
		}, withMD5)
		if err != nil {
			return err
		} else if refused, ok := lo.Find(out.Errors, func(e types.Error) bool { return !strings.HasSuffix(*e.Key, "/") }); ok {
			return o.below(refused.Key).failure(errors.New(aws.ToString(refused.Message)))
		}
	}
	return nil
}

// Swap implements storage.ObjectStore.
func (s Store) Swap(name string, before, after []byte) error {
	file, err := s.object(name).open()
	if err == nil {
		var now []byte
		if now, err = io.ReadAll(file); errors.Join(err, file.Close()) == nil && !bytes.Equal(now, before) {
			err = file.failure(storage.ErrChanged)
		}
	}
	if err == nil {
		_, err = call(file.object, (*s3.Client).PutObject, &s3.PutObjectInput{
			Bucket:  file.bucket,
			Key:     file.key,
			Body:    bytes.NewReader(after),
			IfMatch: file.info.tag,
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return s.object(name).failure(storage.ErrChanged)
	}
	return err
}

// Rename implements storage.FS.
func (s Store) Rename(from, to string) error {
	if err := s.Copy(from, to); err != nil {
		return err
	}
	return s.Remove(from)
}

// Resolve implements storage.FS.
func (s Store) Resolve(name string) (string, error) {
	if *s.object(name).bucket == "" {
		return "", fmt.Errorf("%s names no bucket", name)
	}
	return filepath.Clean(name), nil
}

// Mkdir implements storage.FS. A folder comes with its first object.
func (Store) Mkdir(string) error { return nil }

// SyncDir implements storage.FS. An object is durable once it is there.
func (Store) SyncDir(string) error { return nil }

// CreateScratch implements storage.FS, on this machine.
func (Store) CreateScratch(dir string) (storage.Scratch, error) { return local.FS{}.CreateScratch(dir) }
