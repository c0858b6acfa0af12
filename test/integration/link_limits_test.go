package integration_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestLinksNeedTheirLevel(t *testing.T) {
	t.Parallel()
	o := openSample(t, 2).adminClient()
	request := admin.LinkRequest{Name: linkName, Source: o.brokers.Addrs()}
	_, createErr := o.ikada.CreateLink(testContext(t), request)
	for _, err := range []error{createErr, o.ikada.ReverseLink(testContext(t), request)} {
		require.ErrorIs(t, err, kerr.UnsupportedVersion)
		require.Regexp(t, "links need cluster level 3.*ikada cluster upgrade finalize", err.Error())
	}
}

func TestAThrottledLinkFetchesOnlyWhatItHasPaidFor(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	writeTo(t, l.source.writer(kgo.ProducerBatchCompression(kgo.NoCompression())), "orders", 0, slices.Repeat([]string{strings.Repeat("x", 10_000)}, 20)...)
	request := l.request()
	request.Throttle = new(int64(1)) // The first fetch, of 16 KiB, is free, and the second takes hours to pay for.
	_, err := l.ikada.CreateLink(testContext(t), request)
	require.NoError(t, err)
	copied := func(link admin.Link) int64 { return link.Mirrors[0].Partitions[0].End }
	l.await("two fetches have been copied", func(link admin.Link) bool { return len(link.Mirrors) > 0 && copied(link) >= 2 })
	l.source.commitOffset("readers", "orders", 1)
	l.awaitOffset("readers", "orders", 1)
	link := l.await("it is described", func(link admin.Link) bool { return copied(link) >= 0 })
	require.Equal(t, []int64{2, 18}, []int64{copied(link), link.Lag.Records})

	require.NoError(t, l.ikada.AlterLink(testContext(t), admin.LinkRequest{Name: linkName, Throttle: new(int64)}))
	l.requireSame("orders")
}

// openSockets is 0 on a system without /proc.
func openSockets() (count int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

// This test counts what the whole process has, so it runs beside no other.
func TestALinkAddsNoGoroutineOrConnectionForAPartition(t *testing.T) {
	const partitions = 2000
	l := twoClusters(t, 1, 1)
	l.source.createTopic("wide", partitions)
	writeTo(t, l.source.writer(), "wide", partitions-1, "a")
	goroutines, sockets := runtime.NumGoroutine(), openSockets()
	l.create()
	l.await("every partition is copying", func(link admin.Link) bool {
		return len(link.Mirrors) == 1 && link.Mirrors[0].State == admin.MirrorCopying && link.Mirrors[0].Partitions[partitions-1].End == 1
	})
	eventually.True(t, "the counts have hardly grown", func() bool { return runtime.NumGoroutine() < goroutines+100 && openSockets() < sockets+30 })
}
