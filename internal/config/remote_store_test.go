package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheStoresSettingsAreNormalised(t *testing.T) {
	s := mustLoad(t, Sources{File: write(t, "cluster.remote.url=S3://bucket//a/\ncluster.remote.endpoint=Store:9000/\ncluster.secret.file=/etc/cluster.secret")})
	require.Equal(t, "s3://bucket/a", RemoteURL.Get(s))
	require.Equal(t, "https://store:9000", RemoteEndpoint.Get(s))
	require.Equal(t, "/etc/cluster.secret", s.remoteKeyPath())

	s = mustLoad(t, Sources{File: write(t, "log.dirs=/data\ncluster.remote.url=file:///data2\ncluster.secret.file=/etc/cluster.secret\ncluster.remote.key.file=/etc/key")})
	require.Equal(t, "/etc/key", s.remoteKeyPath())
}

func TestContradictorySettingsOfTheStoreAreRefused(t *testing.T) {
	const hasKey = "cluster.remote.key.file=/etc/key\nlog.dirs=/a,/srv/b\n"
	for text, want := range map[string]string{
		"cluster.remote.url=s3://bucket":                                                   "make one with 'ikada cluster secret FILE'",
		hasKey + "cluster.remote.url=/mnt/archive":                                         `"/mnt/archive"`,
		hasKey + "cluster.remote.url=file:///srv/b/archive":                                "data in /srv/b must not lie inside",
		hasKey + "cluster.remote.url=file:///srv/b":                                        "data in /srv/b must not lie inside",
		hasKey + "cluster.remote.url=file:///srv":                                          "data in /srv/b must not lie inside",
		hasKey + "metadata.log.dir=/m\ncluster.remote.url=file:///m":                       "data in /m/",
		"cluster.remote.access.key.id=a":                                                   "also needs cluster.remote.secret.access.key",
		"cluster.remote.secret.access.key=a":                                               "also needs cluster.remote.access.key.id",
		"cluster.remote.secret.access.key=a\ncluster.remote.secret.access.key.file=/etc/a": "and not both",
		"cluster.remote.region=EU West":                                                    "a region's name",
	} {
		_, err := Load(Sources{File: write(t, text)})
		assert.ErrorContains(t, err, want, text)
	}
}
