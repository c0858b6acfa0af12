package objectstore

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/semaphore"
)

// A store that does not know trailing checksums may refuse the request, ignore the checksum, or keep it as a part of
// the object. So before its first large upload a client tries them on a small object.
const (
	probeSuffix  = ".probe"
	probeContent = "a test of checksums"
)

// checksumSupport is what a client has found out about its store. The semaphore guards the other fields.
type checksumSupport struct {
	asking          *semaphore.Weighted
	known, trailers bool
}

// supportsTrailers reports whether the store refuses an upload that does not match its trailer. It may write an object
// beside key, and deletes that again.
func (b *bucket) supportsTrailers(ctx context.Context, key string) (_ bool, err error) {
	c := &b.checksums
	if err := c.asking.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer c.asking.Release(1)
	if !c.known {
		if c.trailers, err = b.probeTrailers(ctx, key+probeSuffix); err == nil {
			err = b.Delete(ctx, []string{key + probeSuffix})
		}
		c.known = err == nil
	}
	return c.trailers, err
}

func (b *bucket) probeTrailers(ctx context.Context, key string) (bool, error) {
	info, refused, err := b.putProbe(ctx, key)
	if err != nil || refused {
		return false, err
	}
	if info.ChecksumCRC32C == minio.ChecksumCRC32C.ChecksumBytes([]byte(probeContent)).Encoded() {
		return true, nil
	}
	// Some stores check the trailer but, unlike S3, do not repeat it in their answer.
	_, refused, err = b.putProbe(context.WithValue(ctx, damageProbe{}, true), key)
	return refused, err
}

// putProbe also reports a refusal that has nothing to do with trailers. That shows again in the requests that follow.
func (b *bucket) putProbe(ctx context.Context, key string) (info minio.UploadInfo, refused bool, err error) {
	err = b.retry(ctx, func() (err error) {
		info, err = b.client.PutObject(ctx, b.location.Bucket, b.objectOf(key), strings.NewReader(probeContent), int64(len(probeContent)), "", "", trailerUpload)
		switch refusal := minio.ToErrorResponse(err); refusal.StatusCode {
		case http.StatusNotImplemented, http.StatusLengthRequired:
			refused = true
		case http.StatusBadRequest:
			refused = isWrongChecksum(refusal.Code) || !b.explain(err).transient
		case http.StatusForbidden:
			refused = refusal.Code == "SignatureDoesNotMatch"
		}
		if refused {
			return nil
		}
		return err
	})
	return info, refused, err
}

// damageProbe is the key of a context's value that has the transport change a probe after its checksum was taken.
type damageProbe struct{}

func damagedProbe(body io.Reader) io.ReadCloser {
	data, _ := io.ReadAll(body) // It is in memory.
	return io.NopCloser(bytes.NewReader(bytes.Replace(data, []byte(probeContent), []byte(strings.ToUpper(probeContent)), 1)))
}
