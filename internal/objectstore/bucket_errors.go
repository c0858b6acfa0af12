package objectstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
)

var (
	errNotS3         = errors.New("the server does not answer as S3 does; check cluster.remote.endpoint")
	errDamagedUpload = errors.New("the store received other bytes than were sent")
)

// failure is the error of a request, in an operator's words.
type failure struct {
	cause error
	// transient means that the request may work if it is made again at once.
	transient bool
}

func (f *failure) Error() string { return f.cause.Error() }
func (f *failure) Unwrap() error { return f.cause }

func permanent(format string, args ...any) *failure {
	return &failure{cause: fmt.Errorf(format, args...)}
}

func transient(format string, args ...any) *failure {
	return &failure{cause: fmt.Errorf(format, args...), transient: true}
}

func badAnswer(format string, args ...any) error {
	return transient("the store's answer is wrong: "+format, args...)
}

// codeOf returns S3's name for an error, or nothing.
func codeOf(err error) string { return minio.ToErrorResponse(err).Code }

func isWrongChecksum(code string) bool {
	return code == "BadDigest" || code == "InvalidDigest" || code == "XAmzContentChecksumMismatch"
}

func (b *bucket) explain(err error) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return b.explainRefusal(refusal)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	invalid, _ := errors.AsType[x509.CertificateInvalidError](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, ErrWrongSize), errors.Is(err, errStalled), errors.Is(err, errNoKeys), errors.Is(err, errNotS3):
		return &failure{cause: err}
	case isA[*xml.SyntaxError](err), isA[xml.UnmarshalError](err):
		return &failure{cause: errNotS3, transient: true}
	case invalid.Reason == x509.Expired:
		return permanent("the certificate of %s has expired or is not valid yet, or this broker's clock is wrong: %w", b.endpoint, invalid)
	case isA[x509.HostnameError](err):
		return permanent("the certificate of %s is for another name; check cluster.remote.endpoint: %w", b.endpoint, err)
	case isA[*tls.CertificateVerificationError](err):
		return permanent("the certificate of %s is not trusted; name a file with its authority in cluster.remote.ca.file: %w", b.endpoint, err)
	case errors.Is(err, http.ErrSchemeMismatch), isA[tls.RecordHeaderError](err):
		return permanent("%s does not speak TLS; if that is intended, begin cluster.remote.endpoint with http://", b.endpoint)
	case lookup != nil && lookup.IsNotFound:
		return permanent("there is no host %s; check cluster.remote.endpoint and cluster.remote.region", lookup.Name)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" {
		return &failure{cause: fmt.Errorf("%s cannot be reached: %w", b.endpoint, err), transient: !operation.Timeout()}
	}
	return transient("the connection to %s failed: %s", b.endpoint, b.quote(err.Error()))
}

func isA[E error](err error) bool {
	_, is := errors.AsType[E](err)
	return is
}

// quote makes a text that may come from the store fit for a message.
func (b *bucket) quote(text string) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(b.keys.hide(text)), " "))
}

func (b *bucket) explainRefusal(r minio.ErrorResponse) *failure {
	const keys = "cluster.remote.access.key.id and cluster.remote.secret.access.key"
	said := b.quote(r.Code + ": " + r.Message)
	switch r.Code {
	case minio.NoSuchKey:
		return &failure{cause: ErrNotFound}
	case minio.PreconditionFailed:
		return &failure{cause: ErrExists}
	case minio.NoSuchBucket:
		return permanent("the bucket %s does not exist at %s; create it, or correct its name", b.location.Bucket, b.endpoint)
	case "InvalidAccessKeyId":
		return permanent("the credentials are wrong: %s does not know the access key ID; check %s", b.endpoint, keys)
	case "SignatureDoesNotMatch":
		return permanent("the credentials are wrong: the secret access key does not belong to the access key ID; check %s", keys)
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired":
		return permanent("the credentials are wrong: their session token has expired or is not valid")
	case "RequestTimeTooSkewed":
		return permanent("this broker's clock differs too much from the store's; set the one that is wrong")
	case "AuthorizationHeaderMalformed", minio.InvalidRegion, "PermanentRedirect", "TemporaryRedirect", "IllegalLocationConstraintException":
		return b.wrongRegion(r, said)
	case "RequestTimeout", "IncompleteBody", "ConditionalRequestConflict", "OperationAborted":
		return transient("the store did not complete the request (%s)", said)
	case "InvalidObjectState":
		return permanent("the object has been moved to an archive class of storage, from which it cannot be read; remove that lifecycle rule and restore it")
	}
	switch status := r.StatusCode; {
	case isWrongChecksum(r.Code):
		return &failure{cause: errDamagedUpload, transient: true}
	case r.Code == "SlowDown" || status == http.StatusTooManyRequests:
		return transient("the store is throttling requests (%s)", said)
	case status == http.StatusForbidden || status == http.StatusUnauthorized || r.Code == minio.AccessDenied:
		return permanent("access is denied: the credentials are wrong, or may not get, put, delete and list objects in the bucket %s (%s)", b.location.Bucket, said)
	case status/100 == 3:
		return b.wrongRegion(r, said)
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented || r.Code == minio.InternalError:
		return transient("the store has failed (%s)", said)
	case strings.Contains(strings.ToLower(r.Message), "https"):
		return permanent("%s expects TLS; begin cluster.remote.endpoint with https:// (%s)", b.endpoint, said)
	}
	return permanent("the store refused the request (%s)", said)
}

// wrongRegion counts as transient if no region is set, because the library then takes the one that the store has named.
func (b *bucket) wrongRegion(r minio.ErrorResponse, said string) *failure {
	cause := fmt.Errorf("the bucket %s is not at %s in the region %s; check cluster.remote.endpoint and cluster.remote.region (%s)",
		b.location.Bucket, b.endpoint, cmp.Or(b.region, "that was assumed"), said)
	if r.Region != "" && r.Region != b.region {
		cause = fmt.Errorf("the bucket %s is in another region; set cluster.remote.region=%s", b.location.Bucket, b.quote(r.Region))
	}
	return &failure{cause: cause, transient: b.region == ""}
}
