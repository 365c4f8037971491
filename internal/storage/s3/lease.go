package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/mr2/mr2/internal/storage"
)

// DefaultLease is how long a dead process holds others up.
const DefaultLease = 30 * time.Second

// A folder's lock is an object in it, taken by a conditional put and renewed while it is held.
// Its age is told by the store's clock alone.
const (
	renewalsPerTerm = 6
	lockRetryDelay  = 50 * time.Millisecond
)

type leases struct {
	term time.Duration
	mu   sync.Mutex
	held map[*held]bool
}

type held struct {
	object
	owner   string
	putting sync.Mutex // guards tag
	tag     *string
	renewed time.Time // guarded by leases.mu
	stop    func()
}

// check refuses to change what lies under a lock that another may have taken by now.
func (l *leases) check(o object) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for h := range l.held {
		if *h.bucket == *o.bucket && strings.HasPrefix(*o.key, strings.TrimSuffix(*h.key, storage.LockName)) &&
			time.Since(h.renewed) > l.term*2/3 {
			return o.failure(errors.New("the lock on its folder could not be renewed in time"))
		}
	}
	return nil
}

// put writes the lock if it has the tag or, with none, is absent.
func (h *held) put(tag *string) error {
	in, start := &s3.PutObjectInput{Bucket: h.bucket, Key: h.key, IfMatch: tag, Body: strings.NewReader(h.owner + rand.Text())}, time.Now()
	if tag == nil {
		in.IfNoneMatch = new("*")
	}
	out, err := call(h.object, (*s3.Client).PutObject, in)
	if errors.Is(err, storage.ErrChanged) { // A retry finds the put before it, whose answer was lost.
		if now, missing := h.open(); missing == nil {
			if text, _ := io.ReadAll(now); now.Close() == nil && strings.HasPrefix(string(text), h.owner) {
				out, err = &s3.PutObjectOutput{ETag: now.info.tag}, nil
			}
		}
	}
	if err == nil {
		h.leases.mu.Lock()
		defer h.leases.mu.Unlock()
		h.tag, h.renewed, h.leases.held[h] = out.ETag, start, true
	}
	return err
}

// TryLock implements storage.FS.
func (s Store) TryLock(dir string) (io.Closer, error) {
	h := &held{object: s.object(filepath.Join(dir, storage.LockName)), owner: rand.Text()}
	present, err := h.headers()
	h.lasting = true // A lock that was put must be known of, renewed and removed.
	if errors.Is(err, fs.ErrNotExist) {
		err = h.put(nil)
	} else if err == nil {
		if now, known := middleware.GetServerTime(present.ResultMetadata); !known ||
			now.Sub(aws.ToTime(present.LastModified)) <= s.leases.term {
			return nil, nil
		}
		err = h.put(present.ETag)
	}
	if errors.Is(err, storage.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() { h.renew(ctx) })
	h.stop = func() {
		cancel()
		renewing.Wait()
	}
	return h, nil
}

// Confirm renews the lease by a conditional put, so the store decides whether it still holds and no clock does.
func (h *held) Confirm() error {
	h.putting.Lock()
	defer h.putting.Unlock()
	err := h.put(h.tag)
	if errors.Is(err, storage.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		h.leases.mu.Lock()
		defer h.leases.mu.Unlock()
		h.renewed = time.Time{}
		return h.failure(errors.New("its lease ran out, and another job has had the lock since"))
	}
	return err
}

func (h *held) renew(ctx context.Context) {
	for ticks := time.Tick(h.leases.term / renewalsPerTerm); ; {
		select {
		case <-ticks:
			_ = h.Confirm() // The next may succeed, and check notices if none does.
		case <-ctx.Done():
			return
		}
	}
}

// Close leaves a lock that has lapsed, since it may be another's.
func (h *held) Close() error {
	h.stop()
	err := h.leases.check(h.object)
	if err == nil {
		_, err = call(h.object, (*s3.Client).DeleteObject, &s3.DeleteObjectInput{Bucket: h.bucket, Key: h.key})
	}
	h.leases.mu.Lock()
	defer h.leases.mu.Unlock()
	delete(h.leases.held, h)
	return err
}

// Lock implements storage.FS.
func (s Store) Lock(ctx context.Context, dir string) (io.Closer, error) {
	for {
		if lock, err := s.TryLock(dir); lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-time.After(lockRetryDelay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
