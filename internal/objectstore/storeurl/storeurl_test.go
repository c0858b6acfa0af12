package storeurl_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/objectstore/storeurl"
)

func TestEachLocationHasOneSpelling(t *testing.T) {
	for text, normal := range map[string]string{
		"s3://bucket": "s3://bucket", "s3://bucket/": "s3://bucket", " S3://my.bucket//a/B c%20/ ": "s3://my.bucket/a/B c%20",
		"file:///mnt/a/": "file:///mnt/a", "FILE:/mnt//b/../a": "file:///mnt/a", "file://localhost/mnt/a": "file:///mnt/a",
		"file:///mnt/a b": "file:///mnt/a%20b", "file:///mnt/100%25@x": "file:///mnt/100%25@x",
	} {
		location, err := storeurl.Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, normal, location.String())
		again, err := storeurl.Parse(normal)
		require.NoError(t, err)
		require.Equal(t, location, again)
	}
}

func TestARefusalNamesTheCauseAndQuotesNothing(t *testing.T) {
	for text, cause := range map[string]string{
		"": "must be s3://BUCKET/PREFIX or", "/mnt/HIDDEN": "or file:///DIRECTORY", "gs://HIDDEN": "must be s3://", "s3:/bucket": "must be s3://",
		"https://host/HIDDEN": "cluster.remote.endpoint", "s3://host:9000/HIDDEN": "cluster.remote.endpoint",
		"s3://": "bucket's name", "s3://HIDDEN": "lower-case", "s3://10.0.0.1/bucket": "cluster.remote.endpoint",
		"s3://id:HIDDEN@bucket": "credentials", "s3://abc/HIDDEN@bucket": "credentials", "s3://bucket?key=HIDDEN": "credentials",
		"s3://bucket/a/../b": ". or ..", "s3://bucket/a\nb": "cannot be printed", "s3://bucket/" + strings.Repeat("x", 801): "800 bytes",
		"file://mnt/HIDDEN": "absolute path", "file:HIDDEN": "absolute path", "file://id:HIDDEN@host/a": "absolute path",
		"file:///": "other than /", "file:///100%": "%25", "file:///a%00": "%25",
	} {
		_, err := storeurl.Parse(text)
		require.ErrorContains(t, err, cause, text)
		require.NotContains(t, err.Error(), "HIDDEN")
	}
}

func TestEndpoints(t *testing.T) {
	for text, normal := range map[string]string{
		"Store.example": "https://store.example", "store:9000": "https://store:9000", "HTTP://127.0.0.1:9000/": "http://127.0.0.1:9000",
		"https://[::1]:9000": "https://[::1]:9000",
	} {
		endpoint, err := storeurl.ParseEndpoint(text)
		require.NoError(t, err, text)
		require.Equal(t, normal, endpoint.String())
	}
	for text, cause := range map[string]string{
		"https://id:hidden@store": "credentials", "id:hidden": "https://HOST", "s3://hidden": "https://HOST", "http://": "https://HOST",
		"store:": "https://HOST", "store:99999": "https://HOST", "https://store/hidden": "no path",
	} {
		_, err := storeurl.ParseEndpoint(text)
		require.ErrorContains(t, err, cause, text)
		require.NotContains(t, err.Error(), "hidden")
	}
}
