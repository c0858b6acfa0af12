// Package storeurl parses the URLs of object stores. Its errors never quote a URL, which may have a credential in it.
package storeurl

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPrefixBytes leaves room for Ikada's own keys within S3's limit of 1,024 bytes.
const maxPrefixBytes = 800

var (
	errCredentials = errors.New("the URL must not have credentials or options in it; " +
		"give the keys in cluster.remote.access.key.id and cluster.remote.secret.access.key")
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{1,61}[a-z0-9]$`)
	hostName   = regexp.MustCompile(`^[a-z0-9:]([a-z0-9._:-]*[a-z0-9])?$`)
)

// Location is a directory, or a bucket and a prefix in it.
type Location struct {
	Dir string
	// Prefix has no slash at either end, and may be empty.
	Bucket, Prefix string
}

// String returns the one spelling of the location's URL.
func (l Location) String() string {
	if l.Dir != "" {
		return (&url.URL{Scheme: "file", Path: l.Dir}).String()
	}
	return "s3://" + path.Join(l.Bucket, l.Prefix)
}

// Parse reads s3://BUCKET/PREFIX or file:///DIRECTORY.
func Parse(text string) (Location, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), ":")
	switch scheme = strings.ToLower(scheme); {
	case !isPrintable(rest):
		return Location{}, errors.New("the URL has a character that cannot be printed")
	case scheme == "s3" && strings.HasPrefix(rest, "//"):
		return parseBucket(rest[2:])
	case scheme == "file":
		return parseDir(rest)
	case scheme == "http" || scheme == "https":
		return Location{}, errors.New("the URL must be s3://BUCKET/PREFIX, and the server's address goes in cluster.remote.endpoint")
	}
	return Location{}, errors.New("the URL must be s3://BUCKET/PREFIX or file:///DIRECTORY")
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// parseBucket takes the prefix literally, as the AWS command line does.
func parseBucket(text string) (Location, error) {
	bucket, prefix, _ := strings.Cut(text, "/")
	parts := strings.FieldsFunc(prefix, func(r rune) bool { return r == '/' })
	switch {
	case strings.ContainsAny(text, "@?#"):
		return Location{}, errCredentials
	case !bucketName.MatchString(bucket) || strings.Contains(bucket, "..") || net.ParseIP(bucket) != nil:
		return Location{}, errors.New("the URL must begin with a bucket's name, which is 3 to 63 lower-case letters, digits, dots and hyphens; " +
			"a server's address goes in cluster.remote.endpoint")
	case slices.Contains(parts, ".") || slices.Contains(parts, ".."):
		return Location{}, errors.New("the URL must not have . or .. between its slashes")
	case len(prefix) > maxPrefixBytes:
		return Location{}, fmt.Errorf("the URL has more than %d bytes after the bucket's name", maxPrefixBytes)
	}
	return Location{Bucket: bucket, Prefix: strings.Join(parts, "/")}, nil
}

func parseDir(text string) (Location, error) {
	if rest, hasHost := strings.CutPrefix(text, "//"); hasHost {
		text = strings.TrimPrefix(rest, "localhost")
	}
	dir, err := url.PathUnescape(text)
	switch {
	case !strings.HasPrefix(text, "/"):
		return Location{}, errors.New("a directory's URL must be file:// and then an absolute path, as in file:///mnt/archive")
	case err != nil || strings.ContainsAny(text, "?#") || !isPrintable(dir):
		return Location{}, errors.New("in a directory's URL, write % as %25, ? as %3F and # as %23")
	case path.Clean(dir) == "/":
		return Location{}, errors.New("the URL must name a directory other than /")
	}
	return Location{Dir: path.Clean(dir)}, nil
}

// ParseEndpoint reads the address of an S3 server. Without a scheme it is HTTPS.
func ParseEndpoint(text string) (*url.URL, error) {
	if strings.ContainsAny(text, "@?#") {
		return nil, errCredentials
	}
	if text = strings.ToLower(strings.TrimSpace(text)); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || !hostName.MatchString(u.Hostname()) || !hasValidPort(u) {
		return nil, errors.New("the endpoint must be https://HOST or http://HOST, with :PORT if it needs one")
	}
	if strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the endpoint must have no path; the bucket goes in cluster.remote.url")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

func hasValidPort(u *url.URL) bool {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil && port > 0 || u.Port() == "" && !strings.HasSuffix(u.Host, ":")
}
