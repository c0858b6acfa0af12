package objectstore

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"
)

// Every upload is one request, and is checked. A small one has a Content-MD5 header, which every store knows. A large
// one is streamed, so its checksum is known only at its end. It goes in a CRC32C trailer if the store supports those.
// Otherwise its MD5 is compared with the ETag or, if the store's ETags are something else, the object is read back.

// maxBufferedBytes is the size of the largest upload that is held in memory.
const maxBufferedBytes = 128 << 10

var (
	// Signing the body would cost a SHA-256 of it.
	plainUpload   = minio.PutObjectOptions{DisableContentSha256: true}
	trailerUpload = minio.PutObjectOptions{DisableContentSha256: true, Checksum: minio.ChecksumCRC32C}
)

func (b *bucket) Put(ctx context.Context, key string, size int64, body io.Reader) error {
	if err := checkKeys(key); err != nil {
		return err
	}
	if size > maxBufferedBytes {
		return inStore(b.location, "write", key, b.stream(ctx, key, size, body))
	}
	data := make([]byte, size)
	_, err := io.ReadFull(newSource(size, body), data)
	if err == nil {
		err = b.retry(ctx, func() error { return b.send(ctx, key, data, plainUpload) })
	}
	return inStore(b.location, "write", key, err)
}

func (b *bucket) send(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) error {
	sum := md5.Sum(data)
	info, err := b.client.PutObject(ctx, b.location.Bucket, b.objectOf(key), bytes.NewReader(data), int64(len(data)), base64.StdEncoding.EncodeToString(sum[:]), "", options)
	if err == nil && info.ETag == "" {
		return errNotS3
	}
	return err
}

func (b *bucket) Create(ctx context.Context, key string, data []byte) error {
	if err := checkKeys(key); err != nil {
		return err
	}
	return inStore(b.location, "create", key, b.create(ctx, key, bytes.Clone(data)))
}

func (b *bucket) create(ctx context.Context, key string, data []byte) error {
	// This look is all that there is for a store that ignores or refuses If-None-Match.
	if _, err := b.get(ctx, key, 0); err == nil || errors.Is(err, ErrWrongSize) {
		return ErrExists
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	ifAbsent, attempts := plainUpload, 0
	ifAbsent.SetMatchETagExcept("*")
	err := b.retry(ctx, func() error {
		attempts++
		err := b.send(ctx, key, data, ifAbsent)
		if codeOf(err) == minio.NotImplemented {
			return b.send(ctx, key, data, plainUpload)
		}
		return err
	})
	if errors.Is(err, ErrExists) && attempts > 1 { // An earlier attempt may have worked, and only its answer have been lost.
		stored, readErr := b.get(ctx, key, int64(len(data)))
		if readErr == nil && bytes.Equal(stored, data) || readErr != nil && !errors.Is(readErr, ErrWrongSize) {
			return readErr
		}
	}
	return err
}

func (b *bucket) stream(ctx context.Context, key string, size int64, body io.Reader) error {
	trailers, err := b.supportsTrailers(ctx, key)
	if err != nil {
		return err
	}
	options, sum := trailerUpload, hash.Hash(nil)
	if !trailers {
		options, sum = plainUpload, md5.New()
	}
	var info minio.UploadInfo
	err = b.retry(ctx, func() (err error) {
		from := newSource(size, body)
		from.copies = sum
		info, err = b.client.PutObject(ctx, b.location.Bucket, b.objectOf(key), from, size, "", "", options)
		switch from.end(); {
		case from.err != nil:
			return &failure{cause: from.err}
		case err == nil && (from.read < size || info.ETag == ""):
			return errNotS3
		case err != nil && from.read > 0: // The body cannot be read again.
			last := b.explain(err)
			last.transient = false
			return last
		}
		return err
	})
	if err != nil || trailers || strings.EqualFold(info.ETag, hex.EncodeToString(sum.Sum(nil))) {
		return err
	}
	return b.readBack(ctx, key, size, sum)
}

// readBack compares an object with the checksum of what was sent, and deletes it if it differs.
func (b *bucket) readBack(ctx context.Context, key string, size int64, sum hash.Hash) error {
	sent := sum.Sum(nil)
	err := b.retry(ctx, func() error {
		body, _, _, err := b.client.GetObject(ctx, b.location.Bucket, b.objectOf(key), minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		sum.Reset()
		_, err = io.Copy(sum, io.LimitReader(body, size+1))
		return err
	})
	if err != nil || bytes.Equal(sum.Sum(nil), sent) {
		return err
	}
	return errors.Join(errDamagedUpload, b.Delete(ctx, []string{key}))
}
