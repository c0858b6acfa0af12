package objectstore

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"io/fs"
	"time"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/objectstore/storeurl"
)

// Options configure a Store. Only Env is required.
type Options struct {
	Env env.Env
	// MaxRequests is how many requests may be under way, and so how many connections or files may be open. More wait.
	MaxRequests int
	// StallTimeout is how long a call may go without progress.
	StallTimeout time.Duration
	// CheckDir, unless it is nil, says whether a directory may be used. Every call fails with its error, until it has once
	// passed while the directory exists. It runs as a part of those calls, since it may hang.
	CheckDir func() error

	// Endpoint is the address of the S3 server, and is empty for Amazon's.
	Endpoint string
	// Region is asked of the server if it is empty.
	Region string
	// Without these keys, credentials come from where the AWS tools look for them.
	AccessKeyID, SecretAccessKey string
	// Authorities sign the server's certificate. If it is nil, the system's do.
	Authorities *x509.CertPool
}

// Open returns a client for s3://BUCKET/PREFIX or file:///DIRECTORY. It makes no request, so a store that is down or
// missing shows in the errors of the calls.
func Open(url string, options Options) (Store, error) {
	location, err := storeurl.Parse(url)
	if err != nil {
		return nil, err
	}
	options.MaxRequests, options.StallTimeout = cmp.Or(options.MaxRequests, 16), cmp.Or(options.StallTimeout, 30*time.Second)
	if location.Dir != "" {
		return openDirectory(location, options), nil
	}
	return openBucket(location, options)
}

// checkKeys refuses a key that could lead out of the store.
func checkKeys(keys ...string) error {
	for _, key := range keys {
		if !fs.ValidPath(key) || key == "." {
			return fmt.Errorf("%.200q is no valid key of an object", key)
		}
	}
	return nil
}

// inStore adds to an error what was being done, and where.
func inStore(location storeurl.Location, action, key string, err error) error {
	if err == nil {
		return nil
	}
	if key != "" {
		key = "/" + key
	}
	return fmt.Errorf("cannot %s %s%s: %w", action, location, key, err)
}

func tooLarge(maxBytes int64) error {
	return fmt.Errorf("%w: it has more than %d bytes", ErrWrongSize, maxBytes)
}

func endsBefore(end int64) error { return fmt.Errorf("%w: it ends before byte %d", ErrWrongSize, end) }
