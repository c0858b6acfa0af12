package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore/storeurl"
)

const (
	amazonEndpoint = "https://s3.amazonaws.com"
	// A request is made at most maxAttempts times. The pauses between them double, and add up to under a second.
	maxAttempts = 4
	firstPause  = 100 * time.Millisecond
	// maxDeletions is S3's limit for one request.
	maxDeletions = 1000
)

// bucket is a Store in S3, or in a server that speaks its protocol.
type bucket struct {
	location         storeurl.Location
	endpoint, region string
	client           minio.Core
	transport        *transport
	keys             *keySource
	random           *env.Rand
	checksums        checksumSupport
}

func openBucket(location storeurl.Location, options Options) (Store, error) {
	endpoint, err := storeurl.ParseEndpoint(cmp.Or(options.Endpoint, amazonEndpoint))
	if err != nil {
		return nil, err
	}
	b := &bucket{
		location: location, endpoint: endpoint.String(), region: options.Region,
		transport: newTransport(options), keys: newKeySource(options), random: options.Env.Rand,
		checksums: checksumSupport{asking: semaphore.NewWeighted(1)},
	}
	// The library's own retries are off, because they do not cover the reading of a response.
	b.client.Client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.New(b.keys), Secure: endpoint.Scheme == "https", Region: options.Region, Transport: b.transport, MaxRetries: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("cluster.remote.endpoint cannot be used: %w", err)
	}
	b.client.SetS3EnableDualstack(false)
	return b, nil
}

func (b *bucket) objectOf(key string) string { return path.Join(b.location.Prefix, key) }

func (b *bucket) Close() { b.transport.CloseIdleConnections() }

// retry repeats a request while its failure may be transient, and returns the last failure in an operator's words.
func (b *bucket) retry(ctx context.Context, request func() error) error {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		err := request()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failure := b.explain(err)
		if !failure.transient || attempt == maxAttempts {
			return failure
		}
		notify.Sleep(ctx, pause/2+time.Duration(b.random.Uint64()%uint64(pause/2)), nil)
	}
}

func (b *bucket) Get(ctx context.Context, key string, maxBytes int64) (data []byte, err error) {
	if err = checkKeys(key); err == nil {
		data, err = b.get(ctx, key, maxBytes)
	}
	return data, inStore(b.location, "read", key, err)
}

func (b *bucket) get(ctx context.Context, key string, maxBytes int64) (data []byte, err error) {
	err = b.retry(ctx, func() error {
		body, info, header, err := b.client.GetObject(ctx, b.location.Bucket, b.objectOf(key), minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		switch {
		case header.Get("Content-Range") != "":
			return badAnswer("it sent a part of an object when asked for the whole")
		case info.Size > maxBytes:
			return tooLarge(maxBytes)
		case info.Size >= 0:
			data = make([]byte, info.Size)
			return readExactly(body, data)
		}
		if data, err = io.ReadAll(io.LimitReader(body, maxBytes)); err == nil && readExactly(body, nil) != nil {
			return tooLarge(maxBytes)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// readExactly fills dst, and makes sure that nothing follows.
func readExactly(body io.Reader, dst []byte) error {
	if n, err := io.ReadFull(body, dst); err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF) {
		return badAnswer("it ended after %d bytes of %d", n, len(dst))
	} else if err != nil {
		return err
	}
	if _, err := io.ReadFull(body, make([]byte, 1)); err != io.EOF {
		return cmp.Or(err, badAnswer("it has more than the %d bytes that were due", len(dst)))
	}
	return nil
}

func (b *bucket) ReadAt(ctx context.Context, key string, dst []byte, position int64) error {
	var options minio.GetObjectOptions
	end := position + int64(len(dst))
	if len(dst) == 0 {
		return nil
	}
	if err := cmp.Or(checkKeys(key), options.SetRange(position, end-1)); err != nil {
		return err
	}
	return inStore(b.location, "read", key, b.retry(ctx, func() error {
		body, info, header, err := b.client.GetObject(ctx, b.location.Bucket, b.objectOf(key), options)
		if codeOf(err) == "InvalidRange" {
			return endsBefore(end)
		} else if err != nil {
			return err
		}
		defer body.Close()
		if err := checkRange(header.Get("Content-Range"), info.Size, position, end); err != nil {
			return err
		}
		return readExactly(body, dst)
	}))
}

// checkRange makes sure that a response of the given size has the bytes from position to end.
func checkRange(contentRange string, size, position, end int64) error {
	if contentRange == "" { // This is the whole object.
		switch {
		case size >= 0 && size < end:
			return endsBefore(end)
		case position == 0 && size == end:
			return nil
		}
		return badAnswer("it sent a whole object when asked for a range, so it or a proxy before it ignores ranges")
	}
	var first, last, total int64
	fields, _ := fmt.Sscanf(contentRange, "bytes %d-%d/%d", &first, &last, &total) // The total may be a star.
	switch {
	case fields == 3 && total < end:
		return endsBefore(end)
	case fields < 2 || first != position || last != end-1:
		return badAnswer("it sent %.60q when asked for bytes %d-%d", contentRange, position, end-1)
	}
	return nil
}

func (b *bucket) List(ctx context.Context, dir string) (entries []Entry, err error) {
	if err := checkKeys(keysOfDir(dir)...); err != nil {
		return nil, err
	}
	prefix := strings.TrimPrefix(b.objectOf(dir)+"/", "/")
	err = b.retry(ctx, func() error {
		entries = nil
		for object := range b.client.ListObjectsIter(ctx, b.location.Bucket, minio.ListObjectsOptions{Prefix: prefix, FetchOwner: new(false)}) {
			if object.Err != nil {
				return object.Err
			}
			name, inside := strings.CutPrefix(object.Key, prefix)
			name, isDir := strings.CutSuffix(name, "/")
			if !inside || strings.Contains(name, "/") {
				return badAnswer("it listed %.200q, which is not directly in the directory", object.Key)
			}
			if name != "" { // Some tools mark a directory with an object of its name.
				entries = append(entries, Entry{name, isDir})
			}
		}
		return ctx.Err() // The library ends a listing silently when the context has.
	})
	if err != nil {
		return nil, inStore(b.location, "list", dir, err)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(entries), nil
}

func (b *bucket) Delete(ctx context.Context, keys []string) error {
	if err := checkKeys(keys...); err != nil {
		return err
	}
	for some := range slices.Chunk(keys, maxDeletions) {
		if err := b.retry(ctx, func() error { return b.remove(ctx, some) }); err != nil {
			return inStore(b.location, "delete from", "", err)
		}
	}
	return nil
}

func (b *bucket) remove(ctx context.Context, keys []string) (err error) {
	objects := make(chan minio.ObjectInfo, len(keys))
	for _, key := range keys {
		objects <- minio.ObjectInfo{Key: b.objectOf(key)}
	}
	close(objects)
	for result := range b.client.RemoveObjectsWithResult(ctx, b.location.Bucket, objects, minio.RemoveObjectsOptions{}) {
		if err == nil && codeOf(result.Err) != minio.NoSuchKey {
			err = result.Err
		}
	}
	return cmp.Or(err, ctx.Err())
}
